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
        path-except: ^internal/(gate|fleet|message|quorum|review|schedule|syncplan|tags)/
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
          files: ["**/internal/{problem,plain,digest,instance,pattern,quorum,schedule}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/problem$}, {pkg: pullgate/internal/plain$}, {pkg: pullgate/internal/digest$},
                 {pkg: pullgate/internal/instance$}, {pkg: pullgate/internal/pattern$}, {pkg: pullgate/internal/quorum$},
                 {pkg: pullgate/internal/schedule$}]
        row-2:
          files: ["**/internal/{problem,plain,digest,instance,pattern,quorum,schedule,safefs,prompt,repo,command,spool}/*.go",
                  "!$test"]
          deny: [{pkg: pullgate/internal/safefs$}, {pkg: pullgate/internal/prompt$}, {pkg: pullgate/internal/repo$},
                 {pkg: pullgate/internal/command$}, {pkg: pullgate/internal/spool$}]
        row-3:
          files: ["**/internal/**",
                  "!**/internal/{gitstore/pack,review,filesync,gitstore,message,gate,tg,board,config,managed,service,host,setup,doctor,demo}/*.go",
                  "!$test"]
          deny: [{pkg: pullgate/internal/remote$}, {pkg: pullgate/internal/tags$}, {pkg: pullgate/internal/verdict$},
                 {pkg: pullgate/internal/syncplan$}, {pkg: pullgate/internal/diff$}, {pkg: pullgate/internal/fleet$},
                 {pkg: pullgate/internal/signature$}, {pkg: pullgate/internal/export$}, {pkg: pullgate/internal/sandbox$}]
        row-4:
          files: ["**/internal/**", "!**/internal/{gitstore,message,gate,tg,board,config,managed,service,host,setup,doctor,demo}/*.go",
                  "!$test"]
          deny: [{pkg: pullgate/internal/gitstore/pack$}, {pkg: pullgate/internal/review$}, {pkg: pullgate/internal/filesync$}]
        row-5:
          files: ["**/internal/**", "!**/internal/{gate,tg,board,config,managed,service,host,setup,doctor,demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/gitstore$}, {pkg: pullgate/internal/message$}]
        row-6:
          files: ["**/internal/**", "!**/internal/{config,managed,service,host,setup,doctor,demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/gate$}, {pkg: pullgate/internal/tg$}, {pkg: pullgate/internal/board$}]
        row-7:
          files: ["**/internal/**", "!**/internal/{managed,service,host,setup,doctor,demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/config$}]
        row-8:
          files: ["**/internal/**", "!**/internal/{host,setup,doctor,demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/managed$}, {pkg: pullgate/internal/service$}]
        row-9:
          files: ["**/internal/**", "!**/internal/{setup,doctor,demo}/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/host$}]
        row-10:
          files: ["**/internal/**", "!$test"]
          deny: [{pkg: pullgate/internal/setup$}, {pkg: pullgate/internal/doctor$}, {pkg: pullgate/internal/demo$}]
        # Decisions make no system call, and import nothing that does.
        pure:
          files: ["**/internal/{problem,plain,digest,instance,pattern,quorum,schedule,repo,command,spool,tags,verdict,syncplan,diff,fleet,review,message,gate}/*.go",
                  "!$test"]
          deny: [{pkg: os}, {pkg: net}, {pkg: syscall}, {pkg: io/fs}, {pkg: path/filepath}, {pkg: crypto/rand}, {pkg: math/rand},
                 {pkg: golang.org/x/sys}, {pkg: pullgate/internal/safefs}, {pkg: pullgate/internal/prompt},
                 {pkg: pullgate/internal/remote}, {pkg: pullgate/internal/signature}, {pkg: pullgate/internal/export},
                 {pkg: pullgate/internal/sandbox}, {pkg: pullgate/internal/filesync}, {pkg: pullgate/internal/gitstore}]
        html:
          files: ["**/cmd/**", "**/internal/**", "!**/internal/message/*.go", "!$test"]
          deny: [{pkg: html, desc: only package message knows HTML}]
        go-git:
          files: ["**/cmd/**", "**/internal/**", "!**/internal/{remote,gitstore,gitstore/pack,diff,board}/*.go", "!$test"]
          deny: [{pkg: github.com/go-git, desc: no go-git type leaves the packages that wrap it}]
        token:
          files: ["**/internal/host/*.go", "!$test"]
          deny: [{pkg: pullgate/internal/tg, desc: only the listener holds the bot token}]
        no-programs:
          files: ["**/internal/{remote,gitstore,gitstore/pack,board,tg,signature}/*.go", "!$test"]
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
