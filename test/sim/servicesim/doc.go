// Package servicesim plays seeded stories on a host in memory whose sync entries
// have vars, validate and on_change. Its model is two daemons that read their
// files only when they are reloaded.
package servicesim
