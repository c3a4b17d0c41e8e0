package rma

// A ticket is one call of Lock. Numbers start at 1, so the zero ticket is none.
type ticket struct {
	rank   int
	number uint64
}

var noTicket ticket

// A ticketQueue is a doubly linked ring through noTicket, whose links are kept by ticket. So any
// ticket can leave it in constant time.
type ticketQueue struct {
	before, after map[ticket]ticket
}

func (q *ticketQueue) first() ticket { return q.after[noTicket] }

func (q *ticketQueue) has(t ticket) bool {
	_, found := q.after[t]
	return found
}

func (q *ticketQueue) push(t ticket) {
	if q.after == nil {
		q.before, q.after = map[ticket]ticket{}, map[ticket]ticket{}
	}
	q.link(q.before[noTicket], t)
	q.link(t, noTicket)
}

// remove takes out a ticket that is in the queue, and returns the one that was behind it.
func (q *ticketQueue) remove(t ticket) (next ticket) {
	next = q.after[t]
	q.link(q.before[t], next)
	delete(q.before, t)
	delete(q.after, t)
	return next
}

func (q *ticketQueue) link(front, back ticket) { q.after[front], q.before[back] = back, front }

// all yields the tickets in order. The caller may remove the one that it has been given.
func (q *ticketQueue) all(yield func(ticket) bool) {
	for t := q.first(); t != noTicket; {
		next := q.after[t]
		if !yield(t) {
			return
		}
		t = next
	}
}
