"""Templates as chains of states, run over sequences of any length by forward-backward and Viterbi."""
