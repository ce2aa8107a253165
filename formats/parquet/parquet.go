// Package parquet declares the Parquet format. This build cannot read or write it.
package parquet

import "github.com/eventflux-go/eventflux/connector"

// Format is Parquet.
var Format = &connector.Format{Name: "parquet", Doc: "Parquet files, which carry their own schema."}
