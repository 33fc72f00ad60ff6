// Package remote reaches a git server that it does not trust, over SSH or
// HTTPS, and asks it for refs and packs. It knows no store, runs neither git nor
// ssh, and reads no setting of theirs.
//
// It guarantees that:
//
//   - SSH and TLS are spoken by a child process that has no privileges. It
//     carries bytes, and is trusted no more than the server.
//   - The server is the pinned one, or has a trusted certificate.
//   - Memory does not depend on how much the server says.
//   - Every call ends with its context.
//   - An answer that was cut off is an error, never a shorter answer.
//   - After Explain, an error holds no secret, and of the server's words only
//     a short, clean line.
//
// Known hosts are read as OpenSSH reads them, and one pinned type of key is
// enough. A host certificate must be in date, name the host, have no critical
// option and not be signed with SHA-1. A revoked key or authority is refused for
// every host, and revoking a certificate revokes its key.
//
// What a pack holds is for the caller to check.
package remote
