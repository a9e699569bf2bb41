"""A model as one HTML file. Python plans the inference and the layout, and the scripts in `browser/` run the plan.

`browser/types.d.ts` describes the data that these modules write into the page.
"""
