package liveness

var Protocol = protocol

const WordWatch = wordWatch
