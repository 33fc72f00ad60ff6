package tg

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"pullgate/internal/digest"
	"pullgate/internal/gate/quorum"
	"pullgate/internal/instance"
	"pullgate/internal/message"
	"pullgate/internal/spool"
)

const stateVersion = 1

// The bounds of the state. maxDone is well above the messages that root may
// write a second time.
const (
	maxQuestions = 16  // of one instance
	maxDone      = 256 // of one instance
	maxVersions  = 8   // of one question
	maxNotes     = 100
)

// state is what the listener must know after a restart.
type state struct {
	Version int `json:"version"`
	// Bot and Chat are where the offset and all message IDs belong.
	Bot    int64 `json:"bot"`
	Chat   int64 `json:"chat"`
	Offset int64 `json:"offset"`
	// LastSeq names the files of the inboxes and the requests.
	LastSeq   spool.Seq        `json:"last_seq"`
	Instances []*instanceState `json:"instances,omitempty"`
	Notes     []note           `json:"notes,omitempty"`
	// Menu says that the chat has a command menu, and MenuDigest which.
	Menu       bool       `json:"menu,omitempty"`
	MenuDigest digest.Sum `json:"menu_digest,omitzero"`

	// When the owner was last told of these.
	Refusal time.Time `json:"told_refusal,omitzero"`
	Rival   time.Time `json:"told_rival,omitzero"`
	Webhook time.Time `json:"told_webhook,omitzero"`
}

type instanceState struct {
	Name      instance.Name `json:"name"`
	Questions []*question   `json:"questions,omitempty"`
	// Done holds the latest outbox files, in case root writes one again.
	Done []done `json:"done,omitempty"`
	// Unknown says that root has yet to be asked for the open questions.
	Unknown bool `json:"unknown,omitempty"`

	outbox []*file
	lane   lane
}

// fileID is a digest of an outbox file's name and content.
type fileID string

func identify(seq spool.Seq, data []byte) fileID {
	return fileID(digest.Of(fmt.Append(nil, seq, digest.Of(data))).String()[:16])
}

type done struct {
	File    fileID `json:"file"`
	Refused bool   `json:"refused,omitempty"`
}

// question is an ask that reached the chat. Closed, it stays for its replies.
type question struct {
	ID   spool.QuestionID `json:"id"`
	File fileID           `json:"file"`
	// Message is 0 once the bot or the chat has changed.
	Message int64      `json:"message"`
	Title   spool.HTML `json:"title"`
	Open    *offer     `json:"open,omitempty"`
	// Body is the text without its prompt, which stays in the chat. Answered
	// says who closed it, and Spent is a digest of the code that it had.
	Body     spool.HTML `json:"body,omitempty"`
	Answered spool.HTML `json:"answered,omitempty"`
	Spent    digest.Sum `json:"spent,omitzero"`
}

// offer is all that it takes to judge a tap, and to post a fresh copy.
type offer struct {
	Code    spool.Code      `json:"code"`
	Expires time.Time       `json:"expires"`
	Text    spool.HTML      `json:"text"`
	Window  bool            `json:"window,omitempty"`
	Buttons []spool.Button  `json:"buttons,omitempty"`
	Link    string          `json:"link,omitempty"`
	Voters  []quorum.UserID `json:"voters,omitempty"`
	// Seen is the fingerprint of the message as Telegram gave it back.
	Seen digest.Sum `json:"seen"`
	// Updates are the latest versions since. A tap may have been made on any.
	Updates []version `json:"updates,omitempty"`
	// Outdated says that the message does not show Text and Buttons yet.
	Outdated bool `json:"outdated,omitempty"`
	// Stale says that a fresh copy is owed; Copied is the time of the last.
	Stale  bool      `json:"stale,omitempty"`
	Copied time.Time `json:"copied,omitzero"`

	// unsure says that an approval may have been written without the code being
	// forgotten: before a crash, or by a write that reported an error.
	unsure bool
}

// version is a message as Telegram gave it back after the listener's own edit.
type version struct {
	Seen     digest.Sum `json:"seen"`
	EditDate int64      `json:"edit_date"`
}

func parseState(data []byte) (st state, err error) {
	var head struct{ Version int }
	switch {
	case json.Unmarshal(data, &head) != nil || head.Version < 1:
		return st, errors.New("is not a listener's state")
	case head.Version > stateVersion:
		return st, fmt.Errorf("has version %d, from a newer pullgate; this one reads version %d", head.Version, stateVersion)
	case json.Unmarshal(data, &st) != nil || slices.ContainsFunc(st.Instances, (*instanceState).damaged):
		return st, errors.New("is damaged") // the cause could quote a code
	}
	for _, in := range st.Instances {
		for _, q := range in.Questions {
			if q.Open != nil {
				q.Open.unsure, q.Body = true, message.WithoutPrompt(q.Open.Text)
			}
		}
	}
	return st, nil
}

func (in *instanceState) damaged() bool {
	return in == nil || slices.ContainsFunc(in.Questions, func(q *question) bool { return q == nil || q.Open != nil && q.Open.Code.IsZero() })
}

// instance finds an instance's part of the state, or starts it.
func (st *state) instance(name instance.Name) *instanceState {
	i := slices.IndexFunc(st.Instances, func(in *instanceState) bool { return in.Name == name })
	if i < 0 {
		i, st.Instances = len(st.Instances), append(st.Instances, &instanceState{Name: name, Unknown: true})
	}
	return st.Instances[i]
}

// move forgets what means nothing to another bot or in another chat. The open
// questions are then posted again.
func (st *state) move(bot, chat int64) {
	if bot != st.Bot {
		st.Offset = 0
	}
	st.Bot, st.Chat, st.Menu, st.MenuDigest = bot, chat, false, digest.Sum{}
	st.Notes = slices.DeleteFunc(st.Notes, func(n note) bool { return n.Edit != 0 })
	for _, in := range st.Instances {
		for _, q := range in.Questions {
			q.Message = 0
			if q.Open != nil {
				q.Open.Stale = true
			}
		}
	}
}

func (in *instanceState) question(id spool.QuestionID) *question {
	for _, q := range in.Questions {
		if q.ID == id {
			return q
		}
	}
	return nil
}

// add makes room by dropping the oldest question, a closed one if there is one.
func (in *instanceState) add(q *question) {
	in.Questions = slices.DeleteFunc(in.Questions, func(old *question) bool { return old.ID == q.ID })
	if len(in.Questions) >= maxQuestions {
		i := max(slices.IndexFunc(in.Questions, func(old *question) bool { return old.Open == nil }), 0)
		in.Questions = slices.Delete(in.Questions, i, i+1)
	}
	in.Questions = append(in.Questions, q)
}

// close forgets a question's code. The queue may have waited for its diff, and
// tries afresh.
func (in *instanceState) close(q *question) {
	if q.Open != nil {
		q.Spent, q.Open, in.lane = digest.Of(q.Open.Code[:]), nil, lane{}
	}
}

// live reports whether the question takes a tap.
func (q *question) live(now time.Time) bool { return q.Open != nil && now.Before(q.Open.Expires) }

// newest keeps the last limit elements.
func newest[T any](list []T, limit int) []T { return list[max(0, len(list)-limit):] }

// recent reports whether t lies less than d back. A time in the future does
// not, so a clock that is set back holds nothing up.
func recent(t time.Time, d time.Duration, now time.Time) bool {
	return !now.Before(t) && now.Sub(t) < d
}
