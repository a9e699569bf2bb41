"""Find a fault by always making the check that tells most about it.

It prints:
BatteryLamp.On = true: P(NoPower) = 0.991
"""

import bnet

station = bnet.example("pumping_station")
seen = {"FlowAlarm.On": True, "Weather": "storm", "StreetDark": True}
# What each lamp will show, if someone goes to look at it.
lamps = {"BatteryLamp.On": "true", "FuelLamp.On": "false", "Duty.TripLamp.On": "false"}

while station.probability({"NoPower": True}, given=seen) < 0.99:
    ranking = station.next("NoPower", given=seen, among=list(lamps))
    lamp = ranking[0].variable
    seen[lamp] = lamps.pop(lamp)
    posterior = station.query("NoPower", given=seen)
    print(f"{lamp} = {seen[lamp]}: P(NoPower) = {posterior['true']:.3f}")
