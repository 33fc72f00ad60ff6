// Package tg is the Bot API client and the listener, which carries root's
// messages to the chat and the owner's taps back.
//
// It guarantees that an approval is written only for an approver's tap on an
// open question that stands in the chat as the listener left it; that no ask leaves the
// outbox undelivered; and that neither the token nor a code is in any error or
// log line.
//
// Every decision is in Listener.Poll and Listener.Send, which reach outside
// only through a World and start no goroutine. Run drives them in real time.
// Their writes have a fixed order, so that a crash may repeat a message or an
// approval, but loses neither:
//
//	a message:       send it, save, remove its file
//	with a diff:     send, save, upload, save, remove the file
//	an update:       save, remove the file, edit, save
//	a closing edit:  forget the code, save, edit, save, remove the file
//	a tap:           write the approval, save, answer, edit
//	a command:       save, write the request; so it is lost rather than done twice
//
// The state (state.go) is private, as it holds open codes, and a lock beside it
// keeps a second listener out. One that is unreadable or newer stops the
// listener. With none, or after a tap on an unknown message, it asks root for the
// open questions and posts them again, without their diff files. While the state
// cannot be saved, outbox files stay and chat commands are refused.
//
// # When Telegram fails
//
// Polling and sending never wait for each other, nor does one instance's outbox
// for another's. No redirect is followed.
//
//   - A network error or a 5xx is tried again after 1 to 30 s, without end. So is
//     a wrong token, chat or topic, after 5 to 60 s, with its fix in the log.
//   - After a 429 nothing is sent for as long as asked, up to an hour.
//   - Any other 400, or a 413, gives the message up, and the owner is told. An
//     ask's file is renamed to SEQ.refused, as is one that expired unsent, so
//     that root asks again and marks nothing.
//   - A refused link button becomes text. A diff that fails five times is left
//     out. An edit of a message that is gone becomes a new message.
//   - A tap that cannot be verified brings a fresh copy, at most one a minute.
//   - A webhook is removed. It is reported at most daily, as is a second poller
//     that shows twice within an hour.
//
// To time the listener alone:
//
//	go test -run '^$' -bench Listener -benchtime 50x ./cmd/pullgate
package tg
