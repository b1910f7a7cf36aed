- id: linkscan
  name: linkscan check
  description: Checks the links among the staged paths.
  entry: linkscan check
  language: golang
  # The default, [file], would leave symlinks out.
  types: []
  types_or: [file, symlink]
  require_serial: true
- id: linkscan-all
  name: linkscan check (whole project)
  description: Also finds a link that broke because its target was deleted or renamed.
  entry: linkscan check
  language: golang
  pass_filenames: false
  always_run: true
