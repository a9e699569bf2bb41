"""The commands, by topic. Every start of `bnet` imports these modules, so each defers its slow imports."""
