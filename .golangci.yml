version: "2"

run:
  build-tags: [e2e]
  allow-parallel-runners: true

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, nolintlint, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(gate|message|review|syncplan)/
      - linters: [forbidigo]
        path: _test\.go$
  settings:
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: decisions get the time from their World
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -ST1000, -ST1020, -ST1021, -ST1022]
    # A package imports only rows above its own; CONTRIBUTING.md has the rows.
    # Tests may import what they need.
    depguard:
      rules:
        leaves:
          files: ["**/internal/problem/*.go", "**/internal/plain/*.go", "**/internal/digest/*.go", "**/internal/instance/*.go",
                  "**/internal/pattern/*.go", "**/internal/safefs/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys]
        words:
          files: ["**/internal/repo/*.go", "**/internal/command/*.go", "**/internal/spool/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern]
        remote:
          files: ["**/internal/remote/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/, github.com/go-git/go-git/v5/plumbing, pullgate/internal/problem, pullgate/internal/plain,
                  pullgate/internal/digest, pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/safefs,
                  pullgate/internal/repo]
        gitstore:
          files: ["**/internal/gitstore/*.go", "**/internal/gitstore/pack/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/, github.com/go-git/go-git/v5/plumbing, github.com/go-git/go-git/v5/utils,
                  github.com/pjbgf/sha1cd, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/safefs, pullgate/internal/repo,
                  pullgate/internal/remote, pullgate/internal/gitstore/pack]
        diff:
          files: ["**/internal/diff/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/go-git/go-git/v5/plumbing, github.com/go-git/go-git/v5/utils, github.com/sergi/go-diff,
                  pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest, pullgate/internal/instance,
                  pullgate/internal/pattern, pullgate/internal/repo]
        facts:
          files: ["**/internal/verdict/*.go", "**/internal/syncplan/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo, pullgate/internal/command,
                  pullgate/internal/spool]
        review:
          files: ["**/internal/review/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo, pullgate/internal/command,
                  pullgate/internal/spool, pullgate/internal/diff, pullgate/internal/verdict, pullgate/internal/syncplan]
        message:
          files: ["**/internal/message/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo, pullgate/internal/command,
                  pullgate/internal/spool, pullgate/internal/verdict, pullgate/internal/syncplan, pullgate/internal/review]
        gate:
          files: ["**/internal/gate/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo, pullgate/internal/command,
                  pullgate/internal/spool, pullgate/internal/verdict, pullgate/internal/syncplan, pullgate/internal/review,
                  pullgate/internal/message]
        workers:
          files: ["**/internal/export/*.go", "**/internal/filesync/*.go", "**/internal/sandbox/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo, pullgate/internal/command,
                  pullgate/internal/spool, pullgate/internal/safefs, pullgate/internal/syncplan, pullgate/internal/export]
        signature:
          files: ["**/internal/signature/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/crypto/ssh, github.com/ProtonMail/go-crypto, pullgate/internal/problem,
                  pullgate/internal/plain, pullgate/internal/digest, pullgate/internal/instance, pullgate/internal/pattern,
                  pullgate/internal/repo, pullgate/internal/command, pullgate/internal/spool]
        tg:
          files: ["**/internal/tg/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo, pullgate/internal/command,
                  pullgate/internal/spool, pullgate/internal/safefs, pullgate/internal/message]
        config:
          files: ["**/internal/config/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/BurntSushi/toml, pullgate/internal/problem, pullgate/internal/plain,
                  pullgate/internal/digest, pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo,
                  pullgate/internal/command, pullgate/internal/spool, pullgate/internal/safefs, pullgate/internal/remote,
                  pullgate/internal/syncplan, pullgate/internal/review, pullgate/internal/gate]
        managed:
          files: ["**/internal/managed/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, github.com/BurntSushi/toml, pullgate/internal/problem, pullgate/internal/plain,
                  pullgate/internal/digest, pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo,
                  pullgate/internal/command, pullgate/internal/spool, pullgate/internal/safefs, pullgate/internal/sandbox,
                  pullgate/internal/gate, pullgate/internal/config]
        host:
          files: ["**/internal/host/*.go", "!$test"]
          deny:
            - {pkg: pullgate/internal/tg, desc: only the listener holds the bot token}
            - {pkg: github.com/go-git, desc: no go-git type leaves the packages that wrap it}
        pure:
          files: ["**/internal/problem/*.go", "**/internal/plain/*.go", "**/internal/digest/*.go", "**/internal/instance/*.go",
                  "**/internal/pattern/*.go", "**/internal/repo/*.go", "**/internal/command/*.go", "**/internal/spool/*.go",
                  "**/internal/diff/*.go", "**/internal/verdict/*.go", "**/internal/syncplan/*.go", "**/internal/review/*.go",
                  "**/internal/message/*.go", "**/internal/gate/*.go", "!$test"]
          deny:
            - {pkg: os, desc: decisions make no system call}
            - {pkg: net, desc: decisions make no system call}
            - {pkg: syscall, desc: decisions make no system call}
            - {pkg: io/fs, desc: decisions make no system call}
            - {pkg: path/filepath, desc: decisions make no system call}
            - {pkg: crypto/rand, desc: decisions make no system call}
            - {pkg: math/rand, desc: decisions make no system call}
            - {pkg: golang.org/x/sys, desc: decisions make no system call}
        no-html:
          files: ["**/internal/gate/*.go", "**/internal/review/*.go", "**/internal/syncplan/*.go", "**/internal/verdict/*.go",
                  "!$test"]
          deny:
            - {pkg: html, desc: only package message knows HTML}
        no-programs:
          files: ["**/internal/gitstore/*.go", "**/internal/gitstore/pack/*.go", "**/internal/tg/*.go",
                  "**/internal/signature/*.go", "!$test"]
          deny:
            - {pkg: os/exec, desc: no git and no ssh ever runs}
        product:
          files: ["**/cmd/**", "**/internal/**", "!$test"]
          deny:
            - {pkg: pullgate/test, desc: fakes stay out of the binary}
            - {pkg: github.com/go-git/go-git/v5/plumbing/transport, desc: go-git's transports run git and read ambient config}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
