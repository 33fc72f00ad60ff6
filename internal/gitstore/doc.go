// Package gitstore fetches one branch from a server that it does not trust,
// and keeps it in a bare repo that git can read. It runs no git, and reads no
// setting of git's or ssh's.
//
// It guarantees that:
//
//   - A pack is published only after every object in it was hashed, the history
//     of its commits was found complete, and the pack was synced.
//   - Fetch returns a tip only when its directories and its files in scope are there.
//   - No read ends well with bytes that differ from the name asked for.
//   - A fetch ends by its deadline, and its memory does not depend on any size
//     that the server declares.
//   - After a crash or damage the next Fetch repairs the store, and drops no
//     object that can still be read.
//
// Fetch needs the fetch lock, Pin the instance's lock, and Compact both. Neither
// Fetch nor Compact may overlap a read of the same Store. Reads need no lock, and
// may run in several goroutines and beside another process's fetch or repair.
package gitstore
