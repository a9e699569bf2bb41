"""Texts that the tests of the language server share."""

from bnet.files import bundled

WEATHER = """\
const drizzle = 20%
var Weather {sunny, rainy}
var Wet, Slip
P(Weather) = {rainy: drizzle, sunny: rest}
P(Wet | Weather) {
  sunny -> 0.1
  rainy -> 0.9
}
P(Slip | Wet) = 0.5
P(Slip | ~Wet) = 0
"""

# Every place where a name can stand, and names that are spelt alike but mean different things.
TRICKY = {
    "states": """\
const level = 2
var Sky {clear, Rain, "low cloud", level}
var Rain, "Wet grass"
var Mood, Later {low, mid, high}
var Dice {1..level + 1}
P(Sky) = {clear: 1/level, Rain: 0.2, "low cloud": 0.1, level: rest}
P(Rain | Sky) { Rain -> 0.9; "low cloud" -> 0.4; * -> 0.05 }
P("Wet grass" | Rain, Sky) = noisy_or(Rain: 0.8, Sky in {"low cloud", level}: 0.2, leak: 0.01)
P(Mood | Sky) {
  clear       -> [0.1, 0.2, 0.7]
  Rain        -> [0.6, 0.3, 0.1]
  "low cloud" -> [0.3, 0.4, 0.3]
  level       -> [0.2, 0.6, 0.2]
}
P(Later) = {low: 0.3, high: 0.7} worth level
P(Dice | Rain) { true -> uniform; false -> {1: 0.5, 3: rest} }
let Same = Mood == Later
let Cheerful = Mood >= mid and Sky != Rain and Dice != level or clear == Sky
let Score = if "low cloud" then level * Dice else 0
about Sky {label: "Sky", position: [level, 0]}
# The data did not determine the direction of the edge between Sky and Mood. Sky is a guess.
# Bootstrap samples that have an edge between "Wet grass" and Rain: 87.5%.
# Later was never observed in the data that this model was fitted to.
expect P(Rain | Sky = Rain) = 0.9
expect P(clear | Mood = likelihood(low: 1, high: level)) > 0.5
expect map(Sky, Mood | Rain) = [Rain, low]
expect E[Score] < level
expect P(Cheerful | do(Sky = level), each Rain) = [0.5, 0.5]
""",
    "components": """\
const wear = 1%
component Lamp(Cause, sees) {
  var On
  var Colour {red, green}
  P(On | Cause) { true -> sees; false -> wear }
  P(Colour | On) { true -> {red: 0.9, green: rest}; false -> {green: 1} }
}
component Pump(Dirt, wear) {
  var Fail, "is old"
  P("is old") = wear
  P(Fail | Dirt, "is old") = noisy_or(Dirt: 0.4, "is old": 0.6)
  use Light = Lamp(Fail, 0.9)
  expect P(Light.Colour = red) < 0.5
}
component Watch(Thing) {
  let Worry = Thing.Fail or Thing.Light.On
}
component Spare(Fail) {
  var On
  P(On | Fail) { true -> wear; false -> 0 }
}
var Dirt, Fail
P(Dirt) = 0.3
P(Fail) = 0.5
use Left, Right = Pump(Dirt, 5 * wear)
use Guard = Watch(Left)
let Both = Left.Fail and "Right.is old" and Fail
about Left.Fail {comment: "Fail"}
# The data did not determine the direction of the edge between Dirt and Left.Fail.
expect P(Guard.Worry | Right.Light.Colour = green) > Left.wear
""",
    "plates": """\
const days = 3
index Words {free, meeting, "see you"}
var Spam, Has[Words], Wet[days]
var Sky[days] {sun, cloud}
P(Spam) = 0.25
P(Has[w] | w, Spam) { free, true -> 0.6; "see you", * -> 0.3; *, * -> 0.05 }
P(Has[meeting]) = 0.5
P(Sky[i]) = {sun: 0.6, cloud: rest}
P(Wet[0]) = 0.5
P(Wet[t] | Wet[t-1], Sky[t]) { true, cloud -> 0.7; *, * -> 0.2 }
let Many = count(Has) >= 2
let Dull[i] = Sky[i] = cloud and Wet[i]
# Has["see you"] was never observed in the data that this model was fitted to.
expect P(Spam | Has[free]) > 0.5
expect P(Wet[2] | Sky = [sun, ?, cloud]) < 1
expect map(Sky | Wet[1]) = [sun, sun, sun]
""",
    "templates": """\
const stay = 0.9
var Season {dry, wet}
P(Season) = uniform
hmm Days {
  var Sky {sun, cloud}
  var Heat real
  P(Sky[0] | Season) { dry -> {sun: 1}; wet -> uniform }
  P(Sky[t] | Sky[t-1]) { sun -> {sun: stay, cloud: rest}; cloud -> uniform }
  P(Heat[t] | Sky[t]) { sun -> normal(20, stay); cloud -> normal(10, 3) }
}
hmm Sound {
  start -> onset
  onset -> {onset: stay, end: rest}
  onset emits stay
}
hmm Word {
  start -> first
  first -> end
  use first = Sound
}
expect P(Days.Sky[1] = sun | Heat = [19, stay]) < 0.5
expect P(Sound.State[0] = onset) = 1
""",
    "textbook": """\
graph Smoking -> Tar -> Cancer
graph Gene -> Smoking, Cancer
const base = 0.01
var Age {young, middling, old}
P(young) = 0.3
P(Age = middling) = 0.5
P(¬Gene) = 0.9
P(Smoking | Gene, young) = 0.5
P(Smoking | Gene ∧ Age in {middling, old}) = 0.4
P(Smoking | ~Gene, Age != old) = 0.2
P(Smoking | not Gene, old) = 10 * base
P(Tar | Smoking) = 0.9
P(Tar | ~Smoking) = base
P(Cancer | Tar, Gene) { true, true -> 0.5; *, * -> base }
let Risk = old ∨ Tar
expect P(young | Cancer) > base
expect not independent(Smoking, Cancer | Tar)
""",
    "decisions": """\
const fee = 10
var Oil {dry, wet}
var Hint {no, yes}
decision Test {yes, no}
decision Drill {yes, no} knowing Test, Hint
P(Oil) = [0.5, 0.5]
P(Hint | Oil, Test) { *, no -> {no: 1}; dry, yes -> [0.8, 0.2]; wet, yes -> [0.1, 0.9] }
utility Cost(Test) { yes -> -fee; no -> 0 }
utility Gain = if Drill = yes then (if Oil = wet then 100 else -70) else 0
expect meu(Test = no) > fee
""",
}

BUNDLED = {path.stem: path.read_text(encoding="utf-8") for path in sorted(bundled("models").glob("*.bn"))}
