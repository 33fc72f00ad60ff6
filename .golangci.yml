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
        path-except: ^internal/gate/
      - linters: [forbidigo]
        path: _test\.go$
  settings:
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: the gate gets the time from its World
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -ST1000, -ST1020, -ST1021, -ST1022]
    # The import directions. Tests may import what they need.
    depguard:
      rules:
        gate:
          files: ["**/internal/gate/*.go", "!$test"]
          list-mode: strict
          allow: [bufio$, bytes$, cmp$, crypto/sha256$, crypto/subtle$, encoding/, errors$, fmt$, hash/fnv$, html$, io$,
                  iter$, maps$, math$, path$, regexp$, slices$, strconv$, strings$, time$, unicode]
        safefs:
          files: ["**/internal/safefs/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys]
        leaves:
          files: ["**/internal/export/*.go", "**/internal/filesync/*.go", "**/internal/sandbox/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, pullgate/internal/gate, pullgate/internal/safefs, pullgate/internal/export]
        gitstore:
          files: ["**/internal/gitstore/**/*.go", "**/internal/gitstore/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/, github.com/go-git/go-git/v5/plumbing, github.com/go-git/go-git/v5/utils/binary,
                  github.com/pjbgf/sha1cd, pullgate/internal/gate, pullgate/internal/safefs]
        signature:
          files: ["**/internal/signature/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/crypto/ssh, github.com/ProtonMail/go-crypto, pullgate/internal/gate]
        tg:
          files: ["**/internal/tg/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/, pullgate/internal/gate, pullgate/internal/safefs]
        config:
          files: ["**/internal/config/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/BurntSushi/toml, pullgate/internal/gate, pullgate/internal/safefs]
        managed:
          files: ["**/internal/managed/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, golang.org/x/sys, github.com/BurntSushi/toml, pullgate/internal/config, pullgate/internal/gate,
                  pullgate/internal/safefs, pullgate/internal/sandbox]
        host:
          files: ["**/internal/host/*.go", "!$test"]
          deny:
            - {pkg: pullgate/internal/tg, desc: only the listener holds the bot token}
            - {pkg: github.com/go-git, desc: no go-git type leaves gitstore}
        no-programs:
          files: ["**/internal/gitstore/**/*.go", "**/internal/gitstore/*.go", "**/internal/tg/*.go", "**/internal/signature/*.go", "!$test"]
          deny:
            - {pkg: os/exec, desc: no git and no ssh ever runs}
            - {pkg: github.com/go-git/go-git/v5/plumbing/transport, desc: go-git's transports run git and read ambient config}
        product:
          files: ["**/cmd/**", "**/internal/**", "!$test"]
          deny:
            - {pkg: pullgate/test, desc: fakes stay out of the binary}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
