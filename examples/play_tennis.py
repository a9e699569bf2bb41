"""Fit naive Bayes to the PlayTennis table (Quinlan, 1986), with and without Laplace smoothing.

It prints:
counts alone: P(No) = 486/611
add-one on the features: P(No) = 3025/4201
add-one on the class too: P(No) = 1089/1481
"""

import bnet

days = {
    "Outlook": "Sunny Sunny Overcast Rain Rain Rain Overcast Sunny Sunny Rain Sunny Overcast Overcast Rain",
    "Temp": "Hot Hot Hot Mild Cool Cool Cool Mild Cool Mild Mild Mild Hot Mild",
    "Humidity": "High High High High Normal Normal Normal High Normal Normal Normal High Normal High",
    "Wind": "Weak Strong Weak Weak Weak Strong Strong Weak Weak Weak Strong Strong Weak Strong",
    "PlayTennis": "No No Yes Yes Yes No Yes No Yes Yes Yes Yes Yes No",
}
table = {name: cells.split() for name, cells in days.items()}
query = "P(PlayTennis = No | Outlook = Sunny, Temp = Cool, Humidity = High, Wind = Strong)"

pseudo_counts = {
    "counts alone": 0,
    "add-one on the features": {"Outlook": 1, "Temp": 1, "Humidity": 1, "Wind": 1},
    "add-one on the class too": 1,
}
for title, alpha in pseudo_counts.items():
    fitted = bnet.example("tennis").fit(table, alpha=alpha)
    print(f"{title}: P(No) =", fitted.ask(query, exact=True))
