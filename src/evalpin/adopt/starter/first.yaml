# Replace this with cases of your own. One under golden/ names the real trace that it came from.
- id: greeting
  trace_id: none-yet
  input: Hello
  expectation: Greets the user and offers help.  # for judges, in evals/judges/NAME/
  checks:
    - regex: '\w'
