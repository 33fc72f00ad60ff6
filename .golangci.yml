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
        # The rows of CONTRIBUTING.md: only the rows below may import a package.
        row-1:
          files: ["**/internal/{problem,plain,digest,instance,pattern,gate/quorum,gate/schedule}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/problem$}, {pkg: pullgate/internal/plain$}, {pkg: pullgate/internal/digest$},
                 {pkg: pullgate/internal/instance$}, {pkg: pullgate/internal/pattern$}, {pkg: pullgate/internal/gate/quorum$},
                 {pkg: pullgate/internal/gate/schedule$}]
        row-2:
          files: ["**/internal/{problem,plain,digest,instance,pattern,gate/quorum,gate/schedule,safefs,admin/prompt,repo,command,spool}/*.go",
                  "!$test"]
          deny: [{pkg: pullgate/internal/safefs$}, {pkg: pullgate/internal/admin/prompt$}, {pkg: pullgate/internal/repo$},
                 {pkg: pullgate/internal/command$}, {pkg: pullgate/internal/spool$}]
        row-3:
          files: ["**/internal/**",
                  "!**/internal/{gitstore/pack,review,review/render,export/filesync,export/rehearsal,gitstore,message,gate,tg,fleet/board,config,config/managed,host/service,host,admin/setup,admin/doctor,admin/demo}/*.go",
                  "!$test"]
          deny: [{pkg: pullgate/internal/gitstore/remote$}, {pkg: pullgate/internal/review/tags$}, {pkg: pullgate/internal/review/verdict$},
                 {pkg: pullgate/internal/export/syncplan$}, {pkg: pullgate/internal/review/diff$}, {pkg: pullgate/internal/fleet$},
                 {pkg: pullgate/internal/review/signature$}, {pkg: pullgate/internal/export$}, {pkg: pullgate/internal/export/sandbox$}]
        row-4:
          files: ["**/internal/**", "!**/internal/{gitstore,export/rehearsal,message,gate,tg,fleet/board,config,config/managed,host/service,host,admin/setup,admin/doctor,admin/demo}/*.go",
                  "!$test"]
          deny: [{pkg: pullgate/internal/gitstore/pack$}, {pkg: pullgate/internal/review$}, {pkg: pullgate/internal/export/filesync$}]
        row-5:
          files: ["**/internal/**", "!**/internal/{gate,tg,fleet/board,config,config/managed,host/service,host,admin/setup,admin/doctor,admin/demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/gitstore$}, {pkg: pullgate/internal/message$}]
        row-6:
          files: ["**/internal/**", "!**/internal/{config,config/managed,host/service,host,admin/setup,admin/doctor,admin/demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/gate$}, {pkg: pullgate/internal/tg$}, {pkg: pullgate/internal/fleet/board$}]
        row-7:
          files: ["**/internal/**", "!**/internal/{config/managed,host/service,host,admin/setup,admin/doctor,admin/demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/config$}]
        row-8:
          files: ["**/internal/**", "!**/internal/{host,admin/setup,admin/doctor,admin/demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/config/managed$}, {pkg: pullgate/internal/host/service$}]
        row-9:
          files: ["**/internal/**", "!**/internal/{admin/setup,admin/doctor,admin/demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/host$}]
        row-10:
          files: ["**/internal/**", "!$test"]
          deny: [{pkg: pullgate/internal/admin/setup$}, {pkg: pullgate/internal/admin/doctor$}, {pkg: pullgate/internal/admin/demo$}]
        # Decisions make no system call, and import nothing that does.
        pure:
          files: ["**/internal/{problem,plain,digest,instance,pattern,gate/quorum,gate/schedule,repo,command,spool,review/tags,review/verdict,export/syncplan,review/diff,fleet,review,review/render,message,gate}/*.go",
                  "!$test"]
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
