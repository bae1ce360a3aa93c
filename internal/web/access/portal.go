package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strconv"
	"strings"
	"time"
)

const (
	// PortalLifetime is how long a portal token lasts.
	PortalLifetime = time.Hour
	// PortalPrefix starts every portal token.
	PortalPrefix = "jhp_"
)

// A Grant lets a customer manage one tenant of one webhook.
type Grant struct {
	Webhook, Tenant string
	Expiry          time.Time
	// Epoch is since when the tenant has been this customer, in Unix microseconds.
	Epoch int64
}

// PortalToken signs a grant with the fleet's key and an admin's token. Nothing is
// stored, and changing the admin's token ends the portal tokens that it made.
func (t Token) PortalToken(fleetKey []byte, grant Grant) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := strings.Join([]string{
		encode([]byte(grant.Webhook)), encode([]byte(grant.Tenant)), strconv.FormatInt(grant.Expiry.Unix(), 10), strconv.FormatInt(grant.Epoch, 10),
	}, ".")
	mac := hmac.New(sha256.New, fleetKey)
	mac.Write([]byte(claims + " by " + t.Secret.Reveal()))
	return PortalPrefix + claims + "." + encode(mac.Sum(nil))
}

// ParsePortalToken returns what a portal token claims, and checks nothing.
func ParsePortalToken(token string) (_ Grant, isPortalToken bool) {
	rest, prefixed := strings.CutPrefix(token, PortalPrefix)
	parts := strings.Split(rest, ".")
	if !prefixed || len(parts) != 5 {
		return Grant{}, false
	}
	// A part that cannot be read gives a grant with another signature.
	webhook, _ := base64.RawURLEncoding.DecodeString(parts[0])
	tenant, _ := base64.RawURLEncoding.DecodeString(parts[1])
	expiry, _ := strconv.ParseInt(parts[2], 10, 64)
	epoch, _ := strconv.ParseInt(parts[3], 10, 64)
	return Grant{string(webhook), string(tenant), time.Unix(expiry, 0), epoch}, true
}

// FindIssuer returns the admin who made a portal token, unless that has expired.
func (ts Tokens) FindIssuer(fleetKey []byte, token string, now time.Time) (Token, bool) {
	grant, isPortalToken := ParsePortalToken(token)
	if !isPortalToken || !now.Before(grant.Expiry) {
		return Token{}, false
	}
	return ts.first(func(t Token) bool {
		return t.Role == Admin && hmac.Equal([]byte(token), []byte(t.PortalToken(fleetKey, grant)))
	})
}
