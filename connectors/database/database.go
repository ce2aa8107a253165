// Package database declares the tables that live in outside stores. Their definitions can be checked and
// shown; this build cannot open them.
package database

import (
	"math"

	"github.com/eventflux-go/eventflux/connector"
	"github.com/eventflux-go/eventflux/option"
)

// The stores.
var (
	Postgres = server("postgres", "A table in PostgreSQL.", "5432", databaseOption("postgres"), tableOption("postgres"))
	MySQL    = server("mysql", "A table in MySQL or MariaDB.", "3306", databaseOption("mysql"), tableOption("mysql"))
	Redis    = server("redis", "A hash in Redis for each row.", "6379",
		option.Int("redis.database", "The number of the database.", 0, math.MaxInt32).Default("0"),
		option.String("redis.prefix", "What each row's key starts with.").Default("{stream_name}:").PerStream())
	SQLite = store("sqlite", "A table in a SQLite file.",
		option.String("sqlite.path", "The database file.").Required(), tableOption("sqlite"))
)

// Tables lists the stores.
var Tables = []*connector.Table{Postgres, MySQL, Redis, SQLite}

func databaseOption(name string) option.Declared {
	return option.String(name+".database", "The database.").Required()
}

func tableOption(name string) option.Declared {
	return option.String(name+".table", "The table's name in the database.").Default("{stream_name}").PerStream()
}

func server(name, doc, port string, more ...option.Declared) *connector.Table {
	return store(name, doc, append(option.Spec{
		option.String(name+".host", "The server.").Default("localhost"),
		option.Int(name+".port", "The server's port.", 1, math.MaxUint16).Default(port),
		option.String(name+".username", "The user.").Alias(name + ".user"),
		option.String(name+".password", "The user's password.").Secret(),
	}, more...)...)
}

func store(name, doc string, options ...option.Declared) *connector.Table {
	return &connector.Table{Name: name, Doc: doc, Options: append(options,
		option.Bool(name+".cache.enabled", "Remember the rows that lookups find.").Default("false"),
		option.Duration(name+".cache.ttl", "How long a row is remembered.").Default("1m"),
	)}
}
