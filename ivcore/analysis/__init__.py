"""Questions put to an emulator, one module each."""
