// Package e2e tests the built program from outside: its exit statuses, its
// reports and its processes. $GPUSH names a binary to test in place of a fresh one.
package e2e
