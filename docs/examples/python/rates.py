"""The two processes, in people a day."""


def infection(contacts, susceptible, ill, people):
    return contacts * susceptible * ill / people


def recovery(illness, ill):
    return ill / illness
