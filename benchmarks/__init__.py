"""Speed against the peers, and studies too long for the tests. See docs/performance.md."""
