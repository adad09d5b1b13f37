// Package e2e holds the end-to-end tests, one file for each topic. See README.md.
package e2e
