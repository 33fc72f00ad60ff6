package config

import (
	"reflect"
	"testing"

	"pullgate/internal/instance"
)

func TestListenerKeysAndDefaults(t *testing.T) {
	both := Sources{true, true}
	for text, want := range map[string]Listener{
		minimalListener + "token_file = '$CREDENTIALS_DIRECTORY/bot-token'": {Path: "f", OwnerID: 1, ChatID: 1, Instances: []instance.Name{"web"},
			SpoolDir: "/var/spool/pullgate", StateFile: "/var/lib/pullgate-listener/state.json", APIURL: "https://api.telegram.org", Secrets: both},
		"token_file = '/t'\nowner_id = 7000000000\nchat_id = -1001234567890\ntopic_id = 4\ninstances = ['b', 'a', 'b']\nchat_commands = true\n" +
			"spool_dir = '/s/'\nstate_file = '/f'\napi_url = 'http://[::1]:80/'": {Path: "f", TokenFile: "/t", OwnerID: 7000000000, ChatID: -1001234567890, TopicID: 4,
			Instances: []instance.Name{"b", "a"}, ChatCommands: true, SpoolDir: "/s", StateFile: "/f", APIURL: "http://[::1]:80", Secrets: both},
	} {
		got, err := ParseListener("f", []byte(text), nil)
		must(t, err)
		if got.settled = (settled{}); !reflect.DeepEqual(*got, want) {
			t.Errorf("got  %+v\nwant %+v", *got, want)
		}
	}
}

func TestListenerMistakes(t *testing.T) {
	for _, c := range [][3]string{
		{"chat_id = 1\ninstances = ['a']", "owner_id", "is missing"},
		{"owner_id = '@me'\nchat_id = 1\ninstances = ['a']", "owner_id", "whole number"},
		{"owner_id = -100\nchat_id = 1\ninstances = ['a']", "owner_id", "out of range"},
		{"owner_id = 1\nchat_id = 0\ninstances = ['a']", "chat_id", "cannot be 0"},
		{"owner_id = 1\nchat_id = 1\ninstances = []", "instances", "cannot be []"},
		{"owner_id = 1\nchat_id = 1\ninstances = ['../a']", "instances", "not an instance name"},
		{"owner_id = 1\nchat_id = 1\ninstances = ['listener']", "instances", "not an instance name"},
		{minimalListener + "token = '1:A'", "token", "looks like a secret"},
	} {
		_, err := ParseListener("f", []byte(c[0]), nil)
		refusal(t, err, c[1], c[2])
	}
}

func TestTheTokenTravelsByHTTPSOrOnLoopback(t *testing.T) {
	for url, ok := range map[string]bool{
		"https://bots.example.com/api": true, "http://127.0.0.1:8081": true, "http://localhost:1": true,
		"http://bots.example.com": false, "http://127.0.0.1.example.com": false, "http://127.0.0.1@example.com": false,
		"http://10.0.0.1": false, "https://u:p@example.com": false, "https://example.com?": false, "example.com": false, "/": false,
	} {
		if _, err := ParseListener("f", []byte(minimalListener+"api_url = '"+url+"'"), nil); (err == nil) != ok {
			t.Errorf("%s: %v", url, err)
		}
	}
}
