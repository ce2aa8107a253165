package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eventflux-go/eventflux/connectors/internal/sqltable"
)

// The log tells nothing of changes to the catalog, though some take rows away, add them, or leave changes out. So a
// position has a fact for each entry of the catalog that the capture rests on, and the capture stops when one no
// longer holds. A fact is a letter for its kind, a number, a point, and details.
const (
	tableFact       = 't' // its OID, then its name
	columnFact      = 'c' // its number, then its name
	partitionFact   = 'p' // its OID, then the transaction that attached it
	publicationFact = 'b' // the OID of the publication or of its entry for the table, then what wrote that
	// These two may each go alone, as with SET NOT NULL or VACUUM FULL. ALTER COLUMN ... TYPE takes both if it rewrites values.
	definitionFact = 'd' // the OID of a column's default or else the transaction that last altered it, then its name
	fileFact       = 'f' // the number of a file that holds the table's rows
)

// facts has each fact after a NUL.
type facts string

func (f facts) list() []string { return strings.Split(string(f), "\x00")[1:] }

// covers reports whether a relation is the table or one of its partitions.
func (f facts) covers(oid uint32) bool {
	has := func(kind byte) bool { return strings.Contains(string(f), fmt.Sprintf("\x00%c%d.", kind, oid)) }
	return has(tableFact) || has(partitionFact)
}

// tree starts a query with the table and its partitions at all levels. Unlike pg_partition_tree it waits for no lock.
func (c *capture) tree() string {
	return `WITH RECURSIVE tree(member, attached) AS (SELECT ` + c.oid + `::oid, NULL UNION ALL
		SELECT inhrelid, i.xmin::text FROM tree JOIN pg_inherits i ON inhparent = member
			JOIN pg_class ON oid = inhrelid AND relispartition) `
}

// readFacts binds no values, as a session of replication cannot. The publication's name is a plain word.
func (c *capture) readFacts(ctx context.Context, conn conn) (all facts, err error) {
	published := " JOIN pg_publication p ON pubname = '" + c.publication + "' "
	query := c.tree() + `SELECT concat('t', oid, '.', relpersistence, relnamespace::regnamespace, '.', relname)
			FROM pg_class WHERE oid = ` + c.oid + `
		UNION ALL SELECT concat('c', attnum, '.', attname) FROM pg_attribute WHERE attrelid = ` + c.oid + `
		UNION ALL SELECT concat('d', coalesce(d.oid::text, a.xmin::text), '.', attname) FROM pg_attribute a
			LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = ` + c.oid + `
		UNION ALL SELECT concat('f', relfilenode, '.') FROM tree JOIN pg_class ON oid = member WHERE relfilenode <> 0
		UNION ALL SELECT concat('p', oid, '.', attached, relpersistence) FROM tree JOIN pg_class ON oid = member WHERE attached <> ''
		UNION ALL SELECT concat('b', oid, '.', xmin) FROM pg_publication WHERE pubname = '` + c.publication + `'
		UNION ALL SELECT concat('b', r.oid, '.') FROM pg_publication_rel r` + published + `WHERE prpubid = p.oid
			AND prrelid IN (SELECT member FROM tree UNION SELECT pg_partition_ancestors(` + c.oid + `)::oid)`
	if conn.pg.ParameterStatus("server_version") >= "15" {
		query += ` UNION ALL SELECT concat('b', n.oid, '.') FROM pg_publication_namespace n` + published + `WHERE pnpubid = p.oid
			AND pnnspid = (SELECT relnamespace FROM pg_class WHERE oid = ` + c.oid + `)`
	}
	rows, err := sqltable.Query(ctx, conn, query+" ORDER BY 1 DESC") // the table comes first
	var kept []string
	for _, row := range rows {
		if c.matters(row[0]) {
			kept = append(kept, "\x00"+row[0])
		}
	}
	return facts(strings.Join(kept, "")), err
}

// matters reports false of a column that is not declared.
func (c *capture) matters(fact string) bool {
	_, name, _ := strings.Cut(fact, ".")
	return fact[0] != columnFact && fact[0] != definitionFact ||
		slices.ContainsFunc(c.columns, func(c *sqltable.Column) bool { return c.Name == name })
}

// checkFacts compares the catalog with the position, and takes in the partitions that are new.
func (r *reader) checkFacts(ctx context.Context, conn conn) error {
	now, err := r.readFacts(ctx, conn)
	if err != nil || now == r.facts {
		return err
	}
	added := map[string]bool{}
	for _, fact := range now.list() {
		added[fact] = true
	}
	redefined, rewritten := "", true
	for _, fact := range r.facts.list() {
		switch {
		case fact[0] == fileFact:
			rewritten = rewritten && !added[fact]
		case added[fact] || !r.matters(fact):
		case fact[0] == definitionFact:
			redefined = fact
		default:
			return fmt.Errorf("%s; start again with --fresh", r.lossOf(fact))
		}
		delete(added, fact)
	}
	if redefined != "" && rewritten {
		return fmt.Errorf("%s; start again with --fresh", r.lossOf(redefined))
	}
	for fact := range added {
		if oid, _, _ := strings.Cut(fact[1:], "."); fact[0] == partitionFact {
			if err := r.checkArrival(ctx, conn, oid); err != nil {
				return err
			}
		}
	}
	if err = r.checkPublished(ctx, conn); err == nil {
		r.facts = now
	}
	return err
}

func (c *capture) lossOf(fact string) string {
	switch _, name, _ := strings.Cut(fact, "."); fact[0] {
	case columnFact:
		return fmt.Sprintf("column '%s' of %s has been dropped, renamed or replaced", name, c.relation.Name)
	case definitionFact:
		return fmt.Sprintf("column '%s' of %s has been altered and its rows rewritten, as by ALTER COLUMN ... TYPE, "+
			"and the log does not have the new values", name, c.relation.Name)
	case partitionFact:
		return fmt.Sprintf("a partition of %s has been detached, dropped or made unlogged, which does not say what rows went",
			c.relation.Name)
	case publicationFact:
		return fmt.Sprintf("the publication '%s' has been altered or dropped, so changes of %s may be missing",
			c.publication, c.relation.Name)
	}
	return c.relation.Name + " has been dropped, renamed or replaced since it was first read"
}

// checkArrival looks in a new partition for rows that were written before it was attached, and so are in no log.
// It reads them through the table, as the user may have no rights to the partition.
func (c *capture) checkArrival(ctx context.Context, conn conn, oid string) error {
	about, err := sqltable.Query(ctx, conn, "SELECT $1::oid::regclass, coalesce(pg_get_partition_constraintdef($1), 'true')", oid)
	if err != nil {
		return err
	}
	// Transactions are numbered as they start, so one with a lower number may well write to a partition that
	// another has made and attached. Within a transaction cmin tells the order, unless the row is being changed.
	older, err := sqltable.Query(ctx, conn, `SELECT 1 FROM pg_inherits link JOIN pg_type made ON typrelid = inhrelid
		WHERE inhrelid = $1 AND EXISTS (SELECT FROM `+c.Quoted+` r WHERE (`+about[0][1]+`) AND CASE WHEN r.xmin = link.xmin
			THEN r.xmax = '0' AND r.cmin::text::int8 < link.cmin::text::int8
			ELSE age(r.xmin) > age(link.xmin) AND NOT made.xmin = link.xmin END)`, oid)
	if len(older) > 0 {
		return fmt.Errorf("the partition '%s' was attached to %s with rows, which the log does not have; start again with --fresh",
			about[0][0], c.relation.Name)
	}
	return err
}

// checkPublished finds rows whose changes the log would leave out. A publication that is yet to be made will do.
func (c *capture) checkPublished(ctx context.Context, conn conn) error {
	rows, err := sqltable.Query(ctx, conn, c.tree()+`SELECT concat(nspname, '.', relname), relpersistence <> 'p' OR relkind = 'f',
			pubviaroot AND attached <> '', pubinsert AND pubupdate AND pubdelete AND pubtruncate AND (nspname, relname) IN (
				SELECT schemaname, tablename FROM pg_publication_tables t WHERE pubname = $1::text AND to_jsonb(t)->>'rowfilter' IS NULL)
		FROM tree JOIN pg_class c ON c.oid = member JOIN pg_namespace n ON n.oid = relnamespace
			LEFT JOIN pg_publication ON pubname = $1::text
		WHERE relkind <> 'p' AND (pubname IS NOT NULL OR relpersistence <> 'p' OR relkind = 'f')`, c.publication)
	for _, row := range rows {
		advice := fmt.Sprintf("alter it, or name another in '%s'", publicationName.Def().Key)
		switch {
		case row[1] == "t":
			return fmt.Errorf("'%s' is unlogged or foreign, so its changes cannot be read", row[0])
		case row[2] == "t":
			return fmt.Errorf("the publication '%s' has publish_via_partition_root, which hides the TRUNCATE of a partition; %s",
				c.publication, advice)
		case row[3] == "f":
			return fmt.Errorf("the publication '%s' does not have every change of '%s'; %s", c.publication, row[0], advice)
		}
	}
	return err
}
