# Three questions about a sentence of a film review, one of each type. Only the last has labels.
likes:
  type: noul
  instructions: Does the reviewer like the film?
topic:
  type: choice
  instructions: What is it mostly about?
  criteria: [acting, story, style]
sentiment:
  type: score
  instructions: How good is the film?
  criteria: [awful, bad, fair, good, great]
  expected: label
