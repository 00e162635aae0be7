"""From runs to an emulator: transforms, reduction, blocks, routes and saving."""
