// Package gitstore fetches one branch from a server that it does not trust,
// and keeps it in a bare repo that git can read. It starts no program and
// reads no setting of git's or ssh's.
//
// It guarantees that:
//
//   - A pack is published only after every object in it was hashed, the tip's
//     history and tree were found complete, and the pack was synced.
//   - No read ends well with bytes that differ from the name asked for.
//   - A fetch ends by its deadline, and its memory does not depend on any size
//     that the server declares.
//   - After a crash or damage the next Fetch repairs the store, and drops no
//     object that can still be read.
//
// Fetch and Pin need the instance's lock, and Fetch must not overlap a read of
// the same Store. Reads need no lock and may run in several goroutines.
package gitstore
