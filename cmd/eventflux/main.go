// Eventflux runs streaming SQL apps. See "eventflux --help".
package main

import (
	"os"

	"github.com/eventflux-go/eventflux/internal/cli"
)

func main() { os.Exit(cli.Main()) }
