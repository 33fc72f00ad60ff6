package spool

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"pullgate/internal/gate/quorum"
)

// Action is what a button does.
type Action string

const (
	ActionApply  Action = "apply"
	ActionSkip   Action = "skip"
	ActionKeep   Action = "keep"
	ActionRevert Action = "revert"

	ActionApplyNow Action = "apply_now"
	ActionCancel   Action = "cancel"

	ActionStop     Action = "stop"
	ActionGoOn     Action = "go_on"
	ActionTryAgain Action = "try_again"
	ActionRollBack Action = "roll_back"
)

func (a Action) known() bool {
	return slices.Contains([]Action{ActionApply, ActionSkip, ActionKeep, ActionRevert, ActionApplyNow, ActionCancel,
		ActionStop, ActionGoOn, ActionTryAgain, ActionRollBack}, a)
}

// Approval is a file of the inbox, from the listener to root. It names no
// commit: root finds that in its own state.
type Approval struct {
	Code   Code   `json:"code"`
	Action Action `json:"action"`
	// User is who tapped. Without it, that is the owner.
	User quorum.UserID `json:"user,omitempty"`
}

// ParseApproval reads an inbox file.
func ParseApproval(data []byte) (Approval, error) {
	var a Approval
	if DecodeStrict(data, &a) != nil || a.Code.IsZero() || !a.Action.known() {
		return Approval{}, errors.New("not an approval: it must hold a code, an action, perhaps a user, and nothing else")
	}
	return a, nil
}

// Word is a chat command, without its slash.
type Word string

const (
	WordStatus   Word = "status"
	WordHistory  Word = "history"
	WordFetch    Word = "fetch"
	WordPause    Word = "pause"
	WordResume   Word = "resume"
	WordAskAgain Word = "ask_again"
	WordRollback Word = "rollback"

	// WordResend is no chat command. A listener with no memory of an instance
	// asks by it for the open questions.
	WordResend Word = "resend"
)

// Words lists the chat commands that the listener may pass on. It answers /help itself.
func Words() []Word {
	return []Word{WordStatus, WordHistory, WordFetch, WordPause, WordResume, WordAskAgain, WordRollback}
}

// TakesHost reports the commands that can be about one member of a fleet.
func (w Word) TakesHost() bool { return w == WordPause || w == WordResume }

// Request is a file of the requests directory, from the listener to root.
type Request struct {
	Command Word          `json:"command"`
	User    quorum.UserID `json:"user,omitempty"` // who sent it, for the history
	// Host is a member as it was typed, in lower case. Root looks for it in its own list.
	Host string `json:"host,omitempty"`
}

// ParseRequest reads a request file.
func ParseRequest(data []byte) (Request, error) {
	var r Request
	if DecodeStrict(data, &r) != nil || !slices.Contains(append(Words(), WordResend), r.Command) ||
		r.Host != "" && !r.Command.TakesHost() {
		return Request{}, errors.New("not a request: it must hold a known command, perhaps a host for it, and " +
			"nothing else")
	}
	return r, nil
}

// DecodeStrict reads one JSON value that has no unknown field.
func DecodeStrict[T any](data []byte, into *T) error {
	if !json.Valid(data) { // also refuses a second value after the first
		return errors.New("not valid JSON")
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}
