# What every run gets of its user's home, whatever its recipe. Nothing here may hold a login.

# Of the first `folder` that exists, what fits `share` is read-only inside, less what fits `hide`.
# `variable` names that folder inside, and those in `pass` keep the user's values.
toolchains:
  nvm:
    folder: [$NVM_DIR, $XDG_CONFIG_HOME/nvm, ~/.nvm]
    share: [nvm.sh, nvm-exec, alias, versions]
    hide: ["versions/*/*/etc/npmrc"]
    variable: NVM_DIR
  rustup:
    folder: [$RUSTUP_HOME, ~/.rustup]
    share: [settings.toml, toolchains]
    variable: RUSTUP_HOME
    pass: [RUSTUP_TOOLCHAIN]
  cargo:  # The rest of ~/.cargo is the run's own, and writable.
    folder: [$CARGO_HOME, ~/.cargo]
    share: [bin]
  pyenv:
    folder: [$PYENV_ROOT, ~/.pyenv]
    share: [bin, libexec, plugins, pyenv.d, shims, version, versions]
    hide: ["versions/*/pip.conf", "versions/*/envs/*/pip.conf"]
    variable: PYENV_ROOT
    pass: [PYENV_VERSION]
  uv:  # Each Python by itself, so that uv can add more beside them.
    folder: [$UV_PYTHON_INSTALL_DIR, $XDG_DATA_HOME/uv/python]
    share: ["*"]
    variable: UV_PYTHON_INSTALL_DIR
  pnpm:  # Its global commands are scripts that lead there.
    folder: [$PNPM_HOME, $XDG_DATA_HOME/pnpm]
    share: [global, .tools]

# Shared like the command itself, wherever the user's PATH has them.
programs: [node, npm, npx, pnpm, yarn, bun, python, python3, uv, uvx, cargo, rustc]

# Searched after root's PATH when root runs a command as someone else.
usual_path: [~/.local/bin, ~/bin, ~/.npm-global/bin, ~/.cargo/bin]

# Of a folder that holds PROGRAM in bin/, and lib/ or libexec/ beside that, these are its install.
install_parts: [bin, lib, lib64, libexec, include, share, ssl, pyvenv.cfg]

# A folder with one of these in it is never shared as an install.
logins: [.ssh, .gnupg, .aws, .netrc, .git-credentials, .git, .env, auth.json, "credentials",
         "credentials.*", ".credentials*", "id_rsa", "id_ed25519"]

# The first of `from` that exists is copied to `file`, until a run edits the copy. `lines` are
# regular expressions for all that is copied. The URLs in them have no user, no query, and no step
# in their path that could be a token.
copy:
  - {file: .inputrc, from: [$INPUTRC, ~/.inputrc]}
  - {file: .editorconfig, from: [~/.editorconfig]}
  - file: .npmrc
    from: [$NPM_CONFIG_USERCONFIG, ~/.npmrc]
    lines:
      - '^(@[^:]+:)?registry *= *https?://[^/@?]+(/([-_.a-z]*|[^/@?]{0,12}))*$'
      - '^(ignore-scripts|save-exact|legacy-peer-deps|min-release-age|fund|audit) *='
  - file: .config/pip/pip.conf
    from: [$PIP_CONFIG_FILE, $XDG_CONFIG_HOME/pip/pip.conf, ~/.pip/pip.conf]
    lines:
      - '^\[[a-z]+]$'
      - '^(extra-)?index[-_]url *[=:] *https?://[^/@? ]+(/([-_.a-z]*|[^/@? ]{0,12}))*$'
      - '^trusted[-_]host *[=:]'

# The keys of the user's git configuration that are carried over, as patterns. Whatever signs,
# authenticates, chooses a route or starts a program of the host's is absent.
git_keys: [
  user.name, user.email, user.useconfigonly, author.name, author.email, committer.name,
  committer.email, init.defaultbranch, safe.directory,
  core.autocrlf, core.eol, core.safecrlf, core.whitespace, core.quotepath, core.abbrev,
  core.commentchar, core.sharedrepository, i18n.commitencoding, i18n.logoutputencoding,
  advice.*, alias.*, color.*, column.*, grep.*, pretty.*, rebase.*, rerere.*, status.*,
  apply.whitespace, blame.date, branch.autosetupmerge, branch.autosetuprebase, branch.sort,
  checkout.defaultremote, commit.cleanup, commit.verbose, diff.algorithm, diff.colormoved,
  diff.context, diff.mnemonicprefix, diff.noprefix, diff.renames, diff.renamelimit, diff.submodule,
  fetch.prune, fetch.prunetags, format.pretty, format.signoff, log.abbrevcommit, log.date,
  log.decorate, log.follow, merge.autostash, merge.conflictstyle, merge.ff, merge.log, pull.ff,
  pull.rebase, push.autosetupremote, push.default, push.followtags, remote.pushdefault,
  submodule.recurse, tag.sort, filter.lfs.*]

# Keys that name a file, which is copied.
git_file_keys: [core.excludesfile, core.attributesfile, commit.template]

# The summary names what a run wrote in its home, but for hidden names and `caches`. These hidden
# names are named too, since a person would look for them in the real home.
noticed: [.bashrc, .bash_profile, .bash_aliases, .profile, .zshrc, .zprofile, .zshenv, .vimrc,
          .tmux.conf]
caches: [go]
