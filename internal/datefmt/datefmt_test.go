package datefmt

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustCompile(t testing.TB, pattern string) *Pattern {
	t.Helper()
	p, err := CompileEither(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPatternsAgreeWithPackageTimeAndReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for pattern, layout := range map[string]string{
		"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX":         "2006-01-02T15:04:05.000000Z07:00",
		"yyyyMMddHHmmssSSSSSS":                    "",
		"EEEE, MMMM d yyyy h:mm:ss.SSSSSS a Z":    "Monday, January 2 2006 3:04:05.000000 PM -0700",
		"EEE dd MMM uuuu HH'h'm''s,SSSSSSSSS z":   "Mon 02 Jan 2006 15h4'5,000000000 MST",
		"yyyy-DDD kk:mm:ss[.SSSSSS]":              "",
		"YYYY-'W'ww-e K:m:s.SSSSSS a":             "",
		`YYYY-MM-DD"T"HH24:MI:SS.US`:              "2006-01-02T15:04:05.000000",
		"Dy, FMDD FMMonth YYYY HH12:MI:SS.FF6 am": "Mon, 2 January 2006 03:04:05.000000 pm",
		"DAY MONTH DD YYYY HH24MISSUS":            "",
		"IYYY-IW-ID HH24:MI:SS.US TZH:TZM":        "",
	} {
		p := mustCompile(t, pattern)
		for range 2000 {
			micros := MinMicros + r.Int64N(MaxMicros-MinMicros)
			text := string(p.Append(nil, micros))
			if want := time.UnixMicro(micros).UTC().Format(layout); layout != "" && text != want {
				t.Fatalf("%s wrote %q, want %q", pattern, text, want)
			}
			if got, err := p.Parse(text); got != micros {
				t.Fatalf("%s read %q as %d, %v; want %d", pattern, text, got, err, micros)
			}
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ pattern, text, want string }{
		{"dd/MM/yy", "1/3/26", "2026-03-01T00:00:00Z"},
		{"DD/MM/YYYY", "02/03/2026", "2026-03-02T00:00:00Z"},
		{"yyyy-mm-dd", "2026-03-02", "2026-03-02T00:00:00Z"},
		{"YYYY-MM-DD HH:mm", "2026-03-02 10:30", "2026-03-02T10:30:00Z"},
		{"dd/MMM/yyyy:HH:mm:ss Z", "01/mar/2026:15:30:00 +0530", "2026-03-01T10:00:00Z"},
		{"yyyy-MM-dd[ HH:mm[:ss]]", "2026-03-01 10:30", "2026-03-01T10:30:00Z"},
		{"HH:mm:ss.SSS", "10:30:00.5", "1970-01-01T10:30:00.5Z"},
		{"h:mm a", "12:05 AM", "1970-01-01T00:05:00Z"},
		{"yyyy-MM-dd HH:mm VV", "2026-03-29 02:30 Europe/Paris", "2026-03-29T01:30:00Z"}, // skipped
		{"yyyy-MM-dd HH:mm VV", "2026-10-25 02:30 Europe/Paris", "2026-10-25T01:30:00Z"}, // repeated
		{"yyyy-MM-dd", "2025-02-29", "February 2025 has no day 29"},
		{"yyyy-MM-dd", "2025-13-01", "expected the month (1 to 12) at character 6"},
		{"yyyy-MM-dd", "25-01-01", "expected the year"},
		{"yyyy-MM-dd", "2025-01-01 10:00", `" 10:00" is left over`},
		{"yyyy-mm-dd HH", "2025-03-01 10", "no month, which is MM"},
		{"yyyy-MM-dd HH:MM", "2025-03-01 10:05", "expected the month"},
		{"yyyy-DDD", "2025-366", "2025 has no day 366"},
		{"yyyy-MM-dd HH z", "2025-01-01 10 Mars/Olympus", "expected a time zone"},
		{"yyyy-MM-dd HHX", "0001-01-01 00+01", "outside years 1 to 9999"},
	} {
		micros, err := mustCompile(t, c.pattern).Parse(c.text)
		got := time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s read %q: %s, want %s", c.pattern, c.text, got, c.want)
		}
	}
}

func TestBadPatternsAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		"yyyy-MM-ddTHH": "T is not a field", "yyyy'T": "quote is not closed", "HH[:mm": "not closed", "HH]": "has no '['",
		"SSSSSSSSSS": "not a field", `HH24"h`: "quote is not closed", "Mon DDth": "known field",
	} {
		if _, err := CompileEither(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", pattern, err, want)
		}
	}
}

func TestZone(t *testing.T) {
	for name, want := range map[string]int64{"utc": 0, "Z": 0, "+05:30": 330, "GMT-8": -480, "Asia/Tokyo": 540} {
		if zone, err := Zone(name); err != nil || ToZone(0, zone) != want*Minute {
			t.Errorf("%s: %v, %v", name, zone, err)
		}
	}
	for _, name := range []string{"", "Local", "+25:00", "Europe//Paris", "Europe/./Paris", "localtime"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("%q is a zone", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("yyyy-MM-dd[ HH:mm:ss.SSS]XXX", "2026-03-01 10:00:00.250+05:30")
	f.Add("Day, Month DD YYYY HH12:MI PM TZ", "Sunday   , March     01 2026 10:00 AM UTC")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := CompileEither(pattern)
		if err != nil {
			return
		}
		if micros, err := p.Parse(text); err == nil && (micros < MinMicros || micros > MaxMicros) {
			t.Fatalf("read %d", micros)
		} else {
			p.Append(nil, micros)
		}
	})
}
