package web

import (
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/jethook/jethook/internal/wait"
	"github.com/jethook/jethook/internal/web/access"
	"github.com/jethook/jethook/kvconfig"
)

const (
	sessionLifetime = 12 * time.Hour
	// wrongTokenDelay limits a connection to one guess a second. A valid token
	// never waits: behind a proxy, a guesser shares its address with everyone else,
	// and any limit that applied before the comparison would lock them out.
	wrongTokenDelay = time.Second
	// public is the role of a route that needs no token while the dashboard is on.
	public access.Role = ""
)

var (
	errOff        = refuse(http.StatusNotFound, "the dashboard and the API are off: set http.token (JETHOOK_HTTP_TOKEN) and restart")
	errNoToken    = refuse(http.StatusUnauthorized, "send a token in the header `Authorization: Bearer ...`, or sign in")
	errWrongToken = refuse(http.StatusUnauthorized, "that is not this dispatcher's token")
	errIngestOnly = refuse(http.StatusForbidden, "http.ingest_token only allows POST /api/events")
)

// SignInLink returns the address that opens the dashboard at base, signed in.
// The token is in the fragment, which browsers send to no server or proxy, and
// which the page removes from the address bar.
func SignInLink(base string, token kvconfig.Secret) string {
	return strings.TrimSuffix(base, "/") + "/#token=" + url.QueryEscape(token.Reveal())
}

// An authenticator checks a request's token or session, and its role.
type authenticator struct {
	tokens   access.Tokens
	log      *slog.Logger
	warnings rate.Sometimes
}

// authorize returns the token that allows a request, or none for a public route.
func (a *authenticator) authorize(r *http.Request, needed access.Role) (access.Token, error) {
	if isOn := a.tokens.Grant(access.Read) || needed == access.Ingest && a.tokens.Grant(needed); !isOn {
		return access.Token{}, errOff
	}
	if needed == public {
		return access.Token{}, nil
	}
	switch token, err := a.identify(r); {
	case err != nil || token.Role.Includes(needed):
		return token, err
	case token.Role == access.Ingest:
		return token, errIngestOnly
	case needed == access.Ingest:
		return token, refuse(http.StatusForbidden, "token %q has the role %s; publishing needs admin or http.ingest_token", token.Name, token.Role)
	default:
		return token, refuse(http.StatusForbidden, "token %q has the role %s, and this needs %s", token.Name, token.Role, needed)
	}
}

func (a *authenticator) identify(r *http.Request) (access.Token, error) {
	if secret, found := bearerOf(r); found {
		return a.find(r, secret)
	}
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return access.Token{}, errNoToken
	}
	token, found := a.tokens.FindSession(cookie.Value, time.Now())
	if !found {
		a.delay(r) // anyone can sign a session with a guess
		return token, errNoToken
	}
	return token, nil
}

func bearerOf(r *http.Request) (secret string, found bool) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(secret), strings.EqualFold(scheme, "Bearer")
}

func (a *authenticator) find(r *http.Request, secret string) (access.Token, error) {
	token, found := a.tokens.Find(strings.TrimSpace(secret))
	if !found {
		a.warnings.Do(func() {
			a.log.Warn("refused a wrong token; this is logged once a minute at most", "client", r.RemoteAddr)
		})
		a.delay(r)
		return token, errWrongToken
	}
	return token, nil
}

func (a *authenticator) delay(r *http.Request) {
	_ = wait.For(r.Context(), wrongTokenDelay) // the request is refused either way
}

// cookieName holds the port because browsers share cookies between ports, and
// signing in to one dispatcher must not sign out of another on the same host.
func cookieName(r *http.Request) string {
	return "jethook_session" + (&url.URL{Host: r.Host}).Port()
}

// setSession leaves the path to the browser, which takes the directory of the
// request: /api, under whatever prefix a proxy has added.
func setSession(w http.ResponseWriter, r *http.Request, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name:     cookieName(r),
		Value:    value,
		MaxAge:   int(lifetime.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		Secure:   r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
	w.WriteHeader(http.StatusNoContent)
}

type credentials struct {
	Token string `json:"token"`
}

func (a *authenticator) signIn(w http.ResponseWriter, r *request) error {
	offered, err := readJSON[credentials](w, r, smallBody)
	if err != nil {
		return err
	}
	token, err := a.find(r.Request, offered.Token)
	if err != nil {
		return err
	}
	if token.Role == access.Ingest {
		return errWrongToken
	}
	setSession(w, r.Request, token.Session(time.Now().Add(sessionLifetime)), sessionLifetime)
	return nil
}

func signOut(w http.ResponseWriter, r *request) error {
	setSession(w, r.Request, "", -time.Second)
	return nil
}

type session struct {
	SignedIn bool        `json:"signed_in"`
	Name     string      `json:"name,omitempty"`
	Role     access.Role `json:"role,omitempty"`
}

func (a *authenticator) describeSession(w http.ResponseWriter, r *request) error {
	token, err := a.authorize(r.Request, access.Read)
	if err != nil {
		return respond(w, http.StatusOK, session{})
	}
	return respond(w, http.StatusOK, session{true, token.Name, token.Role})
}
