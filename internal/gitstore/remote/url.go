package remote

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"pullgate/internal/plain"
	"pullgate/internal/problem"
)

// Scheme is how a repo is reached.
type Scheme string

const (
	SSH   Scheme = "ssh"
	HTTPS Scheme = "https"
	Local Scheme = "local"
)

// URL is a repo's address. go-git's parser takes anything that it does not know
// for a local path, and misreads IPv6 and some short SSH forms.
type URL struct {
	Scheme Scheme
	User   string // may be empty
	Host   string // in lower case, without brackets
	Port   int
	Path   string // as the server gets it
}

// Address is the host and port to dial.
func (u URL) Address() string { return net.JoinHostPort(u.Host, strconv.Itoa(u.Port)) }

// SameRepo reports two spellings of one repo, as far as they show that. A forge
// serves a repo over SSH and HTTPS under one path, with or without ".git".
func (u URL) SameRepo(other URL) bool {
	if u.Scheme == Local || other.Scheme == Local {
		return u == other
	}
	name := func(u URL) string { return strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git") }
	sameLogin := u.Scheme != other.Scheme || u.Port == other.Port && (u.Scheme == HTTPS || u.User == other.User)
	return u.Host == other.Host && sameLogin && name(u) == name(other)
}

var (
	// git's short form, [user@]host:path. A port needs brackets: [user@host:port]:path.
	shortForm = regexp.MustCompile(`^(?:([^/:\[]+)@)?(?:\[([^\]/]+)\]|([^@/:\[\]]+)):(.*)$`)
	portForm  = regexp.MustCompile(`^(?:([^:]+)@)?([^@:]+):([0-9]+)$`)
	userForm  = regexp.MustCompile(`^[^-\s:][^\s:]*$`)
	nameForm  = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+@-]*$`)
)

// badURL never repeats the URL, which may hold a password.
func badURL(cause string) error {
	return problem.New(keyURL, cause, "write it as git@host:owner/repo.git, ssh://git@host:port/path, https://host/path or /absolute/path")
}

func secretInURL(cause string) error {
	return &problem.Problem{Place: keyURL, Kind: problem.Secret, Cause: cause,
		Fix: "take that out; use deploy_key, or username and token_file, under [repo]"}
}

// ParseURL accepts ssh://, [user@]host:path, https://, file:// and an absolute
// path. Its error is a *problem.Problem.
func ParseURL(raw string) (URL, error) {
	u, err := splitURL(raw)
	if err != nil {
		return URL{}, err
	}
	if plain.Clean(u.Path) != u.Path {
		return URL{}, badURL("the URL holds a control or invisible character")
	}
	if u.Scheme == Local {
		return u, nil
	}
	_, notIP := netip.ParseAddr(u.Host)
	switch {
	case plain.Clean(u.Host) != u.Host || notIP != nil && !nameForm.MatchString(u.Host):
		return URL{}, badURL("the URL has no valid host")
	case u.User != "" && !userForm.MatchString(u.User) || plain.Clean(u.User) != u.User:
		return URL{}, badURL("the URL has no valid user name")
	case u.Port < 1 || u.Port > 65535:
		return URL{}, badURL("the URL has no valid port")
	case u.Scheme == SSH && u.Path == "":
		return URL{}, badURL("the URL names no repo on the host")
	case strings.HasPrefix(u.Path, "-"):
		return URL{}, badURL("the repo's path starts with -, which the server would read as an option")
	}
	u.Host = strings.ToLower(u.Host)
	return u, nil
}

// ParseJump accepts [user@]host[:port], with or without ssh:// in front.
func ParseJump(raw string) (URL, error) {
	address := strings.TrimPrefix(raw, "ssh://")
	u, err := ParseURL("ssh://" + address + "/")
	if err != nil || strings.ContainsAny(address, "/,") {
		return URL{}, problem.New(keyJump, "is not one host, with perhaps a user and a port", `write it like "ops@bastion.example.com:22"`)
	}
	return u, nil
}

// tokenLike is a name as long as the tokens that some forges take in its place.
func tokenLike(name string) bool { return len(name) >= 40 && !strings.Contains(name, "@") }

func shortURL(user, host, path string) (URL, error) {
	u := URL{Scheme: SSH, User: user, Host: host, Port: 22, Path: path}
	if first, _, _ := strings.Cut(path, "/"); user == "" && strings.Contains(first, "@") { // user:password@host:path
		return URL{}, secretInURL("the URL holds credentials")
	}
	if inner := portForm.FindStringSubmatch(host); inner != nil {
		u.User, u.Host = cmp.Or(user, inner[1]), inner[2]
		u.Port, _ = strconv.Atoi(inner[3])
	}
	return u, nil
}

func splitURL(raw string) (URL, error) {
	const longest = 2048
	switch short := shortForm.FindStringSubmatch(raw); {
	case raw == "":
		return URL{}, badURL("no URL is set")
	case len(raw) > longest:
		return URL{}, badURL("the URL is longer than the limit of 2048 bytes")
	case strings.TrimSpace(raw) != raw:
		return URL{}, badURL("the URL starts or ends with a space")
	case raw[0] == '/':
		return URL{Scheme: Local, Path: filepath.Clean(raw)}, nil
	case short != nil && (short[1] != "" || !strings.HasPrefix(short[4], "//") && !strings.HasPrefix(short[4], ":")):
		return shortURL(short[1], short[2]+short[3], short[4])
	case !strings.Contains(raw, "://"):
		return URL{}, badURL("this is neither a URL nor an absolute path")
	}
	p, err := url.Parse(raw)
	if err != nil {
		return URL{}, badURL("the URL is malformed")
	}
	if _, password := p.User.Password(); password || !strings.Contains(p.Scheme, "ssh") && tokenLike(p.User.Username()) {
		return URL{}, secretInURL("the URL holds credentials")
	}
	if strings.ContainsAny(raw, "?#") {
		return URL{}, secretInURL("the URL has a query or a fragment")
	}
	u := URL{User: p.User.Username(), Host: p.Hostname(), Path: p.Path}
	switch p.Scheme {
	case "ssh", "git+ssh", "ssh+git":
		u.Scheme = SSH
		u.Port, _ = strconv.Atoi(cmp.Or(p.Port(), "22"))
		if strings.HasPrefix(u.Path, "/~") {
			u.Path = u.Path[1:]
		}
	case "https":
		u.Scheme, u.Path = HTTPS, strings.TrimRight(u.Path, "/")
		u.Port, _ = strconv.Atoi(cmp.Or(p.Port(), "443"))
	case "file":
		if p.Host != "" && p.Host != "localhost" || !filepath.IsAbs(p.Path) {
			return URL{}, badURL("a file URL needs an absolute path, as in file:///srv/repo.git")
		}
		return URL{Scheme: Local, Path: filepath.Clean(p.Path)}, nil
	case "http", "git":
		return URL{}, badURL(p.Scheme + ":// does not prove who the server is")
	default:
		return URL{}, badURL("the URL's scheme is none of ssh, https and file")
	}
	return u, nil
}
