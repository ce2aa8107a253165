package apptest

import (
	"encoding/xml"
	"strconv"
	"strings"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string `xml:"name,attr"`
	Class   string `xml:"classname,attr"`
	Seconds string `xml:"time,attr"`
	Failure string `xml:"failure,omitempty"`
	Error   string `xml:"error,omitempty"`
	Log     string `xml:"system-err,omitempty"`
}

// JUnit returns results as the XML report that CI servers read.
func JUnit(results []*Result) ([]byte, error) {
	suite := junitSuite{Name: "eventflux", Tests: len(results)}
	for _, r := range results {
		c := junitCase{Name: r.Name, Class: suite.Name, Seconds: strconv.FormatFloat(r.Took.Seconds(), 'f', 3, 64), Log: r.Log}
		if r.Err != nil {
			c.Error = r.Err.Error()
			suite.Errors++
		} else if c.Failure = strings.Join(r.Failures, "\n"); c.Failure != "" {
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, c)
	}
	report, err := xml.MarshalIndent(suite, "", "  ")
	return []byte(xml.Header + string(report) + "\n"), err
}
