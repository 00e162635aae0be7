"""An emulator as C or Fortran: `tracing` records its calculation, `schedule` makes loops of it, `source` words them."""
