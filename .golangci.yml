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
        path-except: ^internal/(gate/|fleet/(lead/|member/)?[^/]*$|message/|review/(tags/|change/|render/)?[^/]*$|export/(syncplan|install)/)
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
    # Tests may import what they need.
    depguard:
      rules:
        # The directions of CONTRIBUTING.md.
        words:
          files: ["**/internal/{problem,plain,digest,instance,pattern,repo,command,spool,safefs}/*.go",
                  "**/internal/gate/{quorum,schedule,reason}/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/pattern, pullgate/internal/gate/quorum, golang.org/x/]
        below-the-core:
          files: ["**/internal/{gitstore,review,export,message,tg}/**", "**/internal/fleet/*.go",
                  "**/internal/fleet/board/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/gate$}, {pkg: pullgate/internal/gate/turn},
                 {pkg: pullgate/internal/gate/tell}, {pkg: pullgate/internal/gate/marks},
                 {pkg: pullgate/internal/gate/follow}, {pkg: pullgate/internal/gate/ask},
                 {pkg: pullgate/internal/gate/drift}, {pkg: pullgate/internal/gate/status},
                 {pkg: pullgate/internal/gate/history}, {pkg: pullgate/internal/gate/fault},
                 {pkg: pullgate/internal/fleet/lead}, {pkg: pullgate/internal/fleet/member},
                 {pkg: pullgate/internal/gate/saved}, {pkg: pullgate/internal/gate/drive},
                 {pkg: pullgate/internal/config}, {pkg: pullgate/internal/host}, {pkg: pullgate/internal/admin}]
        core:
          files: ["**/internal/gate/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, pullgate/internal/problem, pullgate/internal/plain, pullgate/internal/digest,
                  pullgate/internal/instance, pullgate/internal/pattern, pullgate/internal/repo,
                  pullgate/internal/spool, pullgate/internal/gate/quorum, pullgate/internal/gate/reason,
                  pullgate/internal/gate/schedule, pullgate/internal/review$, pullgate/internal/review/change,
                  pullgate/internal/review/tags, pullgate/internal/review/verdict, pullgate/internal/export/install,
                  pullgate/internal/export/syncplan, pullgate/internal/fleet$]
        drivers:
          files: ["**/internal/gate/**", "**/internal/fleet/{lead,member}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/config}, {pkg: pullgate/internal/host}, {pkg: pullgate/internal/admin},
                 {pkg: pullgate/internal/tg}]
        above-the-drivers:
          files: ["**/internal/{config,host}/**", "!$test"]
          deny: [{pkg: pullgate/internal/admin}]
        # Decisions make no system call, and import nothing that does.
        pure:
          files: ["**/internal/{problem,plain,digest,instance,pattern,gate/quorum,gate/schedule,repo,command,spool,review/tags,review/verdict,export/syncplan,review/diff,fleet,review,review/render,message}/*.go",
                  "**/internal/gate/**", "**/internal/{review/change,export/install,fleet/lead,fleet/member}/*.go", "!$test"]
          deny: [{pkg: os}, {pkg: net}, {pkg: syscall}, {pkg: io/fs}, {pkg: path/filepath}, {pkg: crypto/rand}, {pkg: math/rand},
                 {pkg: golang.org/x/sys}, {pkg: pullgate/internal/safefs}, {pkg: pullgate/internal/admin/prompt},
                 {pkg: pullgate/internal/gitstore/remote}, {pkg: pullgate/internal/review/signature}, {pkg: pullgate/internal/export$},
                 {pkg: pullgate/internal/export/sandbox}, {pkg: pullgate/internal/export/filesync}, {pkg: pullgate/internal/gitstore}]
        html:
          files: ["**/cmd/**", "**/internal/**", "!**/internal/message/*.go", "!$test"]
          deny: [{pkg: html, desc: only package message knows HTML}]
        go-git:
          files: ["**/cmd/**", "**/internal/**", "!**/internal/{gitstore/remote,gitstore,gitstore/pack,review/diff,fleet/board}/*.go", "!$test"]
          deny: [{pkg: github.com/go-git, desc: no go-git type leaves the packages that wrap it}]
        token:
          files: ["**/internal/host/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/tg, desc: only the listener holds the bot token}]
        no-programs:
          files: ["**/internal/{gitstore/remote,gitstore,gitstore/pack,fleet/board,tg,review/signature}/*.go", "!$test"]
          deny: [{pkg: os/exec, desc: no git and no ssh ever runs}]
        product:
          files: ["**/cmd/**", "**/internal/**", "!$test"]
          list-mode: strict
          allow: [$gostd, pullgate/internal/, pullgate/systemd, golang.org/x/, github.com/BurntSushi/toml,
                  github.com/go-git/go-git/v5/plumbing, github.com/go-git/go-git/v5/utils, github.com/pjbgf/sha1cd,
                  github.com/sergi/go-diff, github.com/ProtonMail/go-crypto]
        transports:
          files: ["**/cmd/**", "**/internal/**", "!$test"]
          deny: [{pkg: github.com/go-git/go-git/v5/plumbing/transport, desc: they run git and read ambient config}]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
