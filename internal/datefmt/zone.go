package datefmt

import (
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that zones work on a machine that has no zone files
)

// zones caches the zones that were loaded by name, of which there are a few hundred.
var zones sync.Map

// Zone returns the time zone with an IANA name, or with an offset east of Greenwich such as +05:30
// or GMT-08:00. The error does not point into name.
func Zone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	bare := strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(name), "UTC"), "GMT")
	if bare == "" && name != "" {
		return time.UTC, nil
	}
	if seconds, rest, ok := cutOffset(bare); ok && rest == "" {
		return time.FixedZone("", seconds), nil
	}
	name = strings.Clone(name)
	// The loader would also take the machine's own zone, and any spelling of a zone file's path.
	if name != "" && name != "Local" && 'A' <= name[0] && name[0] <= 'Z' &&
		!strings.Contains(name, ".") && !strings.Contains(name, "//") {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %.64q; use a name such as Europe/Paris or an offset such as +05:30", name)
}

// cutOffset reads Z, +h, +hh, +hhmm or +hh:mm from the start of s, as seconds.
func cutOffset(s string) (seconds int, rest string, ok bool) {
	if s != "" && s[0] == 'Z' && (len(s) == 1 || !isLetter(s[1])) {
		return 0, s[1:], true
	}
	if len(s) < 2 || s[0] != '+' && s[0] != '-' || !isDigit(s[1]) {
		return 0, s, false
	}
	hours, minutes, rest := int(s[1]-'0'), 0, s[2:]
	if rest != "" && isDigit(rest[0]) {
		hours, rest = hours*10+int(rest[0]-'0'), rest[1:]
	}
	if m := strings.TrimPrefix(rest, ":"); len(m) >= 2 && isDigit(m[0]) && isDigit(m[1]) {
		minutes, rest = int(m[0]-'0')*10+int(m[1]-'0'), m[2:]
	}
	if seconds = hours*3600 + minutes*60; s[0] == '-' {
		seconds = -seconds
	}
	return seconds, rest, hours <= 18 && minutes < 60
}

// ToZone returns what clocks in a zone show at an instant.
func ToZone(micros int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(micros).In(zone).Zone()
	return micros + int64(seconds)*Second
}

// FromZone returns the instant at which clocks in a zone show local. As in PostgreSQL, a time that
// they show twice is the later one, and one that they skip is read by the offset before the skip.
func FromZone(local int64, zone *time.Location) int64 {
	offsetAt := func(micros int64) int64 { return ToZone(micros, zone) - micros }
	if later := local - offsetAt(local+Day); ToZone(later, zone) == local {
		return later
	}
	return local - offsetAt(local-Day)
}
