# build.sh runs nfpm on this, in a directory that holds the files named below.
name: pullgate
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
priority: optional
maintainer: The pullgate authors <pullgate@example.com>
description: |
  let a host change only by its own pull, after a tap on Telegram
  pullgate fetches a git branch, asks the owner about one exact commit, and
  applies it after the tap. It needs neither git nor ssh.
depends:
  - systemd
umask: 0o022
contents:
  - {src: pullgate, dst: /usr/bin/pullgate}
  - {src: systemd/pullgate-*, dst: /usr/lib/systemd/system/}
  - {src: systemd/sysusers.conf, dst: /usr/lib/sysusers.d/pullgate.conf}
  - {src: pullgate.8.gz, dst: /usr/share/man/man8/pullgate.8.gz}
  - {src: systemd/needrestart.conf, dst: /etc/needrestart/conf.d/pullgate.conf, type: config|noreplace}
scripts:
  postinstall: scripts/postinst
  preremove: scripts/prerm
  postremove: scripts/postrm
rpm:
  buildhost: localhost # not the builder's name, so that a build can be repeated
