// Package hosttest holds the tests that run the packages under real systemd.
// They need root and the build tag e2e. Each test boots one host, and its
// subtests go on from where the one before left that host.
package hosttest
