package engine

import "regexp"

var credentialsStart = regexp.MustCompile(`(?i)://|(password|pwd)\s*=|:\S*@`)

// BeforeCredentials returns the part of a message that comes before anything
// like a password or a URL, and whether there was any such thing. A mistyped
// connection string turns up in errors that were never meant to quote one.
func BeforeCredentials(message string) (before string, found bool) {
	at := credentialsStart.FindStringIndex(message)
	if at == nil {
		return message, false
	}
	return message[:at[0]], true
}
