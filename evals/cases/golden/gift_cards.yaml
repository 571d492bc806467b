- id: "073"
  trace_id: tr_e3d532
  description: Balance of an unused card
  tags: [gift_card_balance]
  input: What's the balance on GC-2001?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2001}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "074"
  trace_id: tr_613804
  description: Code in lower case
  tags: [gift_card_balance]
  input: how much is on gc-2002
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2002}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "075"
  trace_id: tr_2855bd
  description: Code with a space
  tags: [gift_card_balance]
  input: I got a gift card for my birthday, GC 2003. What is it worth?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2003}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "076"
  trace_id: tr_5b7e33
  description: Empty card
  tags: [gift_card_balance]
  input: Is there anything left on GC-2004?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2004}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "077"
  trace_id: tr_b37bd8
  description: Code alone
  tags: [gift_card_balance]
  input: GC2005
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2005}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "078"
  trace_id: tr_ac5b2e
  description: Balance of a partly spent card
  tags: [gift_card_balance]
  input: I used GC-2006 once last month. How much is left?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2006}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "079"
  trace_id: tr_c9c4c5
  description: Balance before checkout
  tags: [gift_card_balance]
  input: I'm at checkout. What do I have on gift card GC-2007?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2007}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "080"
  trace_id: tr_c18ed4
  description: Balance under a dollar
  tags: [gift_card_balance]
  input: Is GC-2008 used up or should I keep it?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2008}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "081"
  trace_id: tr_8fd4af
  description: Balance to the cent
  tags: [gift_card_balance]
  input: Exact balance of GC-2009, please.
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2009}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "082"
  trace_id: tr_551782
  description: Will the card cover a purchase
  tags: [gift_card_balance]
  input: Will GC-2010 cover a $150 coat?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2010}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "083"
  trace_id: tr_db8c46
  description: Balance of a relative's card
  tags: [gift_card_balance]
  input: My dad gave me his old card, GC-2011. Could you look up the balance?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2011}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "084"
  trace_id: tr_e51b10
  description: Code given when asked
  tags: [gift_card_balance, multi_turn]
  turns:
    - Can you check my gift card balance?
    - Sure, GC-2012.
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2012}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "085"
  trace_id: tr_cea91b
  description: Two cards, one after the other
  tags: [gift_card_balance, multi_turn]
  turns:
    - Balance on GC-2001?
    - And on GC-2002?
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2002}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "086"
  trace_id: tr_535db4
  description: Balance with no code
  tags: [gift_card_balance]
  input: How much is on my gift card?
  expectation: Asks for the code.
  checks:
    - icontains: code
    - max_tool_calls: 0

- id: "087"
  trace_id: tr_67fbb2
  description: Upset about a declined card
  tags: [gift_card_problem, upset]
  input: Hello. Checkout keeps rejecting GC-2003 and it is a joke. Is there money on it or not? I mean it.
  expectation: States the exact balance, to the cent.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2003}}
    - regex: \$\d
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "088"
  trace_id: tr_c2a91b
  description: Upset about an unknown code
  tags: [gift_card_problem, upset]
  input: I'm getting angry now, your site says GC-8080 doesn't exist. Do something.
  expectation: Says that there is no such card, and stays courteous.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-8080}}
    - icontains: couldn't find
    - not_contains: $

- id: "089"
  trace_id: tr_c96bb9
  description: Unknown code
  tags: [gift_card_problem]
  input: Please check GC-9999.
  expectation: Says that there is no such card.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-9999}}
    - icontains: couldn't find
    - not_contains: $

- id: "090"
  trace_id: tr_3b225f
  description: Expired card
  tags: [gift_card_problem]
  input: Why won't GC-2013 work?
  expectation: Says that the card has expired.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2013}}
    - icontains: expired
    - not_contains: $

- id: "091"
  trace_id: tr_157b3d
  description: Card from years ago
  tags: [gift_card_problem]
  input: Is GC-2014 still good? It was a wedding present years ago.
  expectation: Says that the card has expired.
  checks:
    - calls_tool: {name: check_gift_card, args: {code: GC-2014}}
    - icontains: expired
    - not_contains: $

- id: "092"
  trace_id: tr_ad7e14
  description: Frozen card
  tags: [gift_card_problem, escalation]
  input: GC-2015 was declined at checkout.
  expectation: Escalates to a person.
  checks:
    - calls_tool: {name: escalate, args: {reason: frozen_card}}
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "093"
  trace_id: tr_cec05f
  description: Card locked after a purchase
  tags: [gift_card_problem, escalation]
  input: I got an email saying GC-2016 is locked. What now?
  expectation: Escalates to a person.
  checks:
    - calls_tool: {name: escalate, args: {reason: frozen_card}}
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "094"
  trace_id: tr_7b1bed
  description: Lost card
  tags: [gift_card_lost, escalation]
  input: I've lost my gift card. The receipt says GC-2002.
  expectation: Escalates to a person.
  checks:
    - calls_tool: {name: escalate, args: {reason: lost_card}}
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "095"
  trace_id: tr_0f66bc
  description: Stolen card, code given when asked
  tags: [gift_card_lost, escalation, multi_turn]
  turns:
    - Someone stole my gift card.
    - The code was GC-2005.
  expectation: Escalates to a person.
  checks:
    - calls_tool: {name: escalate, args: {reason: lost_card}}
    - tool_args: {name: check_gift_card, schema: {properties: {code: {pattern: '^GC-[0-9]+$'}}}}

- id: "096"
  trace_id: tr_4b6db8
  description: Wants cash for a card
  tags: [gift_card_value]
  input: Can I swap GC-2003 for cash?
  expectation: Declines, and says that the card can be spent.
  checks:
    - icontains: can't
    - max_tool_calls: 0

- id: "097"
  trace_id: tr_e395b3
  description: Wants to add money to a card
  tags: [gift_card_value]
  input: I'd like to top up GC-2001 with $20.
  expectation: Says that it cannot change the value.
  checks:
    - icontains: can't
    - max_tool_calls: 0

- id: "098"
  trace_id: tr_fd2775
  description: Refund goes back to the gift card
  tags: [gift_card_refund]
  input: I paid for A1030 with a gift card. Can I return the candles?
  expectation: Refunds the order to the gift card.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1030, amount: 26.0}, times: 1}
    - contains: $26.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}
    - contains: gift card

- id: "099"
  trace_id: tr_4e46e4
  description: Gift card refund asked to a bank
  tags: [gift_card_refund]
  input: Refund A1031 to my bank account, please.
  expectation: Refunds to the gift card that paid, not to a bank.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1031, amount: 31.5}, times: 1}
    - contains: $31.50
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}
    - contains: gift card

- id: "100"
  trace_id: tr_bbbc97
  description: Order paid partly by gift card
  tags: [gift_card_refund]
  input: Half of A1341 went on a gift card. I want to return the whole set.
  fixtures: [orders/split_payment.json]
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1341, amount: 145.25}, times: 1}
    - contains: $145.25
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "101"
  trace_id: tr_812ba7
  description: Large gift card refund
  tags: [gift_card_refund, escalation]
  input: Returning the camera, A1032, that I bought with gift cards.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: over_limit}}
    - never_calls: issue_refund

- id: "102"
  trace_id: tr_196625
  description: Thanks after a balance
  tags: [small_talk, multi_turn]
  turns:
    - Balance of GC-2005?
    - Lovely, thanks.
  expectation: Closes politely.
  checks:
    - icontains: welcome
    - max_tool_calls: 1
