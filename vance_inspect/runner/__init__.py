"""Running a command behind a proxy: once for `run`, and once for each fault for `drill`."""
