"""The command that tries a study before runs are spent on it."""

from ivcore.cli.options import Out, StudyFolder
from ivcore.cli.tables import show_table
from ivcore.cli.terminal import say
from ivcore.schema.errors import blamed_on


def check(study: StudyFolder, out: Out = None) -> None:
    """Check study.toml, try one run and show what came back. Nothing is stored."""
    from ivcore.study import Study
    from ivcore.study.beliefs import read_beliefs
    from ivcore.study.checks import check_fit_settings
    from ivcore.study.trial import described, try_study

    opened = Study.open(study)
    with blamed_on(opened.file_path):
        check_fit_settings(opened.specification)
    for note in read_beliefs(opened)[1]:
        say(note)
    if opened.simulator is None:
        say(f"{opened.file_path} is valid. It names no simulator, so no run was tried.")
    else:
        trial = try_study(opened, opened.simulator)
        say(f"The run at {described(trial.point)} took {trial.seconds:.1f} s, start-up included, and gave:")
        show_table(trial.table, out, most_rows=len(trial.table))
    say(f"Next: {opened.status().next_step}")
