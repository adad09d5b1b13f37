package core

// ClosedPort is the port on which no server outside the cluster listens. The simulator connects
// to none of them, such as a directory or a metric server, and takes every other port to answer.
const ClosedPort = "9"
