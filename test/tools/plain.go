//go:build !e2e

package tools

const e2e = false
