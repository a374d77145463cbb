# The hooks use the tools that `make lint` installs, so that both agree on versions.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: .venv/bin/ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: .venv/bin/ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, files: ^src/, pass_filenames: false}
      - {id: imports, name: import-linter, entry: .venv/bin/lint-imports, language: system, files: ^src/, pass_filenames: false}
