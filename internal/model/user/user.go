// Package user identifies the accounts of a machine, whatever its operating system.
package user

// ID identifies an account. It is opaque outside the packages that speak to the
// system: on Unix it is the uid in decimal. The zero value is nobody in particular.
type ID string

// Root is the account that administers the machine.
const Root ID = "0"
