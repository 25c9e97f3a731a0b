"""The stage table, and what runs it: keys, shards and publishing."""
