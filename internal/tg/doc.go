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
//	a message:  send it, save, remove its file
//	a tap:      write the approval, save, answer, edit
//	a command:  save, write the request
package tg
