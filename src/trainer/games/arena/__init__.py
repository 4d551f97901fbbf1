"""Arena: five heroes against five, in turns, on a polyomino."""
