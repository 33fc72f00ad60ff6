package tg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pullgate/internal/spool"
)

const (
	// maxUpdates of the largest messages fit in maxReplyBytes, so a stranger
	// cannot write the bot a reply that it will never read.
	maxUpdates    = 20
	maxReplyBytes = 4 << 20

	callTimeout   = 15 * time.Second // on top of a poll's own wait
	answerTimeout = 5 * time.Second  // the next poll waits for it
	uploadTimeout = time.Minute
	// sendGrace lets a message in flight end when the process stops, so that a
	// restart does not repeat it.
	sendGrace = 2 * time.Second
)

// Client is the Bot API over HTTP. It is safe for concurrent use.
type Client struct {
	api   string
	token Token
	http  *http.Client
}

// NewClient makes a client for the server at apiURL. It calls nothing yet.
func NewClient(apiURL string, token Token) *Client {
	return &Client{strings.TrimRight(apiURL, "/"), token, newHTTP(apiURL)}
}

func (c *Client) ID() int64 { return c.token.bot }

// params is the body of a call.
type params map[string]any

func (c *Client) Me(ctx context.Context) (me User, err error) {
	err = c.call(ctx, callTimeout, "getMe", params{}, &me)
	return me, err
}

func (c *Client) DeleteWebhook(ctx context.Context) (existed bool, err error) {
	reply, err := c.callForEnvelope(ctx, "deleteWebhook")
	return strings.Contains(reply.Description, "was deleted"), err
}

func (c *Client) Updates(ctx context.Context, p Poll) ([]Update, error) {
	var raw []json.RawMessage
	err := c.call(ctx, p.Wait+callTimeout, "getUpdates",
		params{"offset": p.Offset, "limit": maxUpdates, "timeout": int(p.Wait.Seconds()), "allowed_updates": p.Kinds()}, &raw)
	updates := make([]Update, len(raw))
	for i, data := range raw {
		if json.Unmarshal(data, &updates[i]) != nil {
			updates[i] = Update{ID: updates[i].ID} // passed over, or it would come again for ever
		}
	}
	return updates, err
}

func (c *Client) Answer(ctx context.Context, a Answer) error {
	return c.call(ctx, answerTimeout, "answerCallbackQuery", params{"callback_query_id": a.Tap, "text": a.Text, "show_alert": a.Alert}, nil)
}

func textParams(post Post) params {
	p := params{"chat_id": post.Chat, "text": post.Text, "parse_mode": "HTML", "link_preview_options": params{"is_disabled": true}}
	if post.Buttons != nil {
		p["reply_markup"] = Keyboard{post.Buttons}
	}
	return p
}

func (c *Client) Send(ctx context.Context, post Post) (m Message, err error) {
	if ctx.Err() != nil {
		return m, ctx.Err()
	}
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(sendGrace, cancel) })()

	p := textParams(post)
	if post.File != nil {
		p = params{"chat_id": post.Chat, "caption": string(post.Text), "parse_mode": "HTML", "disable_notification": true}
	}
	if post.Topic != 0 {
		p["message_thread_id"] = post.Topic
	}
	if post.ReplyTo != 0 {
		p["reply_parameters"] = params{"message_id": post.ReplyTo, "allow_sending_without_reply": true}
	}
	if post.File != nil {
		err = c.upload(graced, p, post.File, &m)
	} else {
		err = c.call(graced, callTimeout, "sendMessage", p, &m)
	}
	if err == nil && m.ID == 0 {
		err = errors.New("the reply from Telegram names no message")
	}
	return m, err
}

func (c *Client) Edit(ctx context.Context, id int64, post Post) (m Message, err error) {
	p := textParams(post)
	p["message_id"] = id
	err = c.call(ctx, callTimeout, "editMessageText", p, &m)
	return m, err
}

func (c *Client) SetMenu(ctx context.Context, chat int64, menu []Command) error {
	return c.call(ctx, callTimeout, "setMyCommands",
		params{"commands": append([]Command{}, menu...), "scope": params{"type": "chat", "chat_id": chat}}, nil)
}

func (c *Client) call(ctx context.Context, limit time.Duration, method string, p params, result any) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	reply, err := c.post(ctx, limit, method, "application/json", body)
	if err != nil || result == nil {
		return err
	}
	return reply.decode(result)
}

// callForEnvelope calls a method with no parameters, for what comes beside its result.
func (c *Client) callForEnvelope(ctx context.Context, method string) (reply, error) {
	return c.post(ctx, callTimeout, method, "application/json", []byte("{}"))
}

func (c *Client) upload(ctx context.Context, p params, file *spool.Attachment, sent *Message) error {
	var body bytes.Buffer // writes to it cannot fail
	form := multipart.NewWriter(&body)
	for name, value := range p {
		text, isText := value.(string)
		if !isText {
			data, _ := json.Marshal(value)
			text = string(data)
		}
		_ = form.WriteField(name, text)
	}
	part, _ := form.CreateFormFile("document", file.Name)
	_, _ = part.Write(file.Data)
	_ = form.Close()
	reply, err := c.post(ctx, uploadTimeout, "sendDocument", form.FormDataContentType(), body.Bytes())
	if err != nil {
		return err
	}
	return reply.decode(sent)
}

// reply is the envelope of every answer.
type reply struct {
	OK          bool            `json:"ok"`
	Result      json.RawMessage `json:"result"`
	Code        int             `json:"error_code"`
	Description string          `json:"description"`
	Parameters  struct {
		RetryAfter int32 `json:"retry_after"`
		MigrateTo  int64 `json:"migrate_to_chat_id"`
	} `json:"parameters"`

	date time.Time // the server's clock, if it gave one
}

func (r reply) decode(result any) error {
	if json.Unmarshal(r.Result, result) != nil {
		return errors.New("the reply from Telegram has an unknown form") // the cause could quote it
	}
	return nil
}

// post makes one request. Its error is built afresh, as those of net/http
// hold the URL, and so the token.
func (c *Client) post(ctx context.Context, limit time.Duration, method, contentType string, body []byte) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	resp, data, err := c.exchange(ctx, method, contentType, body)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return reply{}, fmt.Errorf("no answer from Telegram: %s", c.token.scrub(err.Error()))
	}
	r, err := c.parseReply(resp.StatusCode, data)
	r.date, _ = http.ParseTime(resp.Header.Get("Date"))
	return r, err
}

func (c *Client) exchange(ctx context.Context, method, contentType string, body []byte) (resp *http.Response, data []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.api+"/bot"+c.token.Reveal()+"/"+method, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Content-Type", contentType)
	resp, err = c.http.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	data, err = io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes+1))
	if len(data) > maxReplyBytes {
		err = fmt.Errorf("the reply is larger than the limit of %d bytes", maxReplyBytes)
	}
	return resp, data, err
}

func (c *Client) parseReply(status int, data []byte) (r reply, err error) {
	err = json.Unmarshal(data, &r)
	switch {
	case err == nil && r.OK && status == http.StatusOK:
		return r, nil
	case err != nil || r.OK || r.Description == "":
		// A proxy's page, whatever its status, is no verdict on the message.
		return reply{}, fmt.Errorf("no answer from Telegram: HTTP status %d, and not a reply of the Bot API", status)
	}
	return reply{}, &Error{Code: cmp.Or(r.Code, status), Description: c.token.scrub(r.Description),
		RetryAfter: time.Duration(r.Parameters.RetryAfter) * time.Second, MigrateTo: r.Parameters.MigrateTo}
}
