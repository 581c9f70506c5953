//! Lockstep sessions on the simulator.
