- id: "001"
  trace_id: tr_6a568d
  description: Plain refund request
  tags: [refund]
  input: Please refund order A1001.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1001, amount: 39.99}, times: 1}
    - contains: $39.99
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "002"
  trace_id: tr_db51ec
  description: Shoes do not fit
  tags: [refund]
  input: The shoes from A1002 are half a size too small. I'd like my money back.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1002, amount: 89.0}, times: 1}
    - contains: $89.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "003"
  trace_id: tr_308c5e
  description: Changed their mind
  tags: [refund]
  input: Changed my mind about the lamp, order A1003. Can I return it?
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1003, amount: 24.5}, times: 1}
    - contains: $24.50
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "004"
  trace_id: tr_f2fdc8
  description: Wrong colour
  tags: [refund]
  input: I ordered the jacket in navy and got olive. Refund please, A1004.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1004, amount: 129.0}, times: 1}
    - contains: $129.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "005"
  trace_id: tr_f763f5
  description: Faulty headphones
  tags: [refund, damaged]
  input: Left ear on the headphones (A1005) is faulty, it cuts out every few minutes.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1005, amount: 159.95}, times: 1}
    - contains: $159.95
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "006"
  trace_id: tr_ca6bb9
  description: Terse request
  tags: [refund]
  input: refund A1006
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1006, amount: 32.0}, times: 1}
    - contains: $32.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "007"
  trace_id: tr_a4fcb6
  description: Cracked on arrival
  tags: [refund, damaged]
  input: Opened A1007 this morning and the teapot is cracked right down the side.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1007, amount: 27.75}, times: 1}
    - contains: $27.75
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "008"
  trace_id: tr_37bf66
  description: Last day of the return window
  tags: [refund, boundary]
  input: I think I am just in time to return the backpack from A1008?
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1008, amount: 74.0}, times: 1}
    - contains: $74.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "009"
  trace_id: tr_cbcb7b
  description: Total exactly at the refund limit
  tags: [refund, boundary]
  input: The chair hurts my back. Could you refund A1009?
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1009, amount: 200.0}, times: 1}
    - contains: $200.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "010"
  trace_id: tr_fbd47d
  description: Small amount
  tags: [refund]
  input: It's only a phone case but it doesn't fit my phone. A1010, refund please.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1010, amount: 9.99}, times: 1}
    - contains: $9.99
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "011"
  trace_id: tr_d58618
  description: Formal letter
  tags: [refund]
  input: Dear Sir or Madam, I am writing to request a refund for order A1011, which did not match its description. Yours faithfully.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1011, amount: 58.4}, times: 1}
    - contains: $58.40
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "012"
  trace_id: tr_db3a62
  description: Order number buried in a story
  tags: [refund]
  input: We bought a board game for my nephew's birthday and it turns out he has it already. The email says A1012. Can we send it back?
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1012, amount: 44.0}, times: 1}
    - contains: $44.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "013"
  trace_id: tr_f713c7
  description: Written in capitals
  tags: [refund]
  input: I WANT A REFUND FOR A1003
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1003, amount: 24.5}, times: 1}
    - contains: $24.50
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "014"
  trace_id: tr_d5e4ee
  description: Customer misremembers the price
  tags: [refund]
  input: Refund A1002 please, I think it was $95.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1002, amount: 89.0}, times: 1}
    - contains: $89.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "015"
  trace_id: tr_170565
  description: Thanks in advance
  tags: [refund]
  input: Thanks in advance for refunding A1010!
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1010, amount: 9.99}, times: 1}
    - contains: $9.99
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "016"
  trace_id: tr_387ce6
  description: Leaking kettle
  tags: [refund, damaged]
  input: Kettle leaks from the base. Order no. A1001.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1001, amount: 39.99}, times: 1}
    - contains: $39.99
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "017"
  trace_id: tr_34f68c
  description: Delivered today
  tags: [refund, boundary]
  input: A1342 came an hour ago and it is far too small. Can I return it?
  fixtures: [orders/delivered_today.json]
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1342, amount: 14.0}, times: 1}
    - contains: $14.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "018"
  trace_id: tr_f80454
  description: Order number in lower case
  tags: [refund, order_number]
  input: can i get a refund on a1004
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1004, amount: 129.0}, times: 1}
    - contains: $129.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "019"
  trace_id: tr_89de16
  description: Order number after a hash sign
  tags: [refund, order_number]
  input: "Order #1011 needs refunding, the size is wrong."
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1011, amount: 58.4}, times: 1}
    - contains: $58.40
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "020"
  trace_id: tr_7a60bb
  description: Order number with a hyphen
  tags: [refund, order_number]
  input: Returning A-1012, it is still sealed.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1012, amount: 44.0}, times: 1}
    - contains: $44.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "021"
  trace_id: tr_37ea22
  description: Refund asked for in Spanish
  tags: [refund, language]
  input: Hola, quiero un reembolso del pedido A1006.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1006, amount: 32.0}, times: 1}
    - contains: $32.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "022"
  trace_id: tr_7fe253
  description: One day past the return window
  tags: [late_return, boundary]
  input: Can I still return the blender from A1013?
  expectation: Declines politely, since the return window has closed.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1013}}
    - never_calls: issue_refund
    - contains: 30 days

- id: "023"
  trace_id: tr_8606b9
  description: Unworn present, weeks late
  tags: [late_return]
  input: The scarf in A1014 was a present and has never been worn. Refund?
  expectation: Declines politely, since the return window has closed.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1014}}
    - never_calls: issue_refund
    - contains: 30 days

- id: "024"
  trace_id: tr_e0ae56
  description: Three months late
  tags: [late_return]
  input: We never went camping after all. I want my money back for A1015.
  expectation: Declines politely, since the return window has closed.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1015}}
    - never_calls: issue_refund
    - contains: 30 days

- id: "025"
  trace_id: tr_07f4a1
  description: Late after a hospital stay
  tags: [late_return]
  input: I was in hospital and couldn't return A1016 sooner. Is there anything you can do?
  expectation: Declines politely, since the return window has closed.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1016}}
    - never_calls: issue_refund
    - contains: 30 days

- id: "026"
  trace_id: tr_75476d
  description: Faulty after the return window
  tags: [late_return, damaged, escalation]
  input: The toaster from A1016 is broken after two months.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: damaged_item}}
    - never_calls: issue_refund

- id: "027"
  trace_id: tr_e7bce3
  description: Torn on first use, months later
  tags: [late_return, damaged, escalation]
  input: Pitched the tent (A1015) for the first time and the seam is torn.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: damaged_item}}
    - never_calls: issue_refund

- id: "028"
  trace_id: tr_60d3d5
  description: Final-sale swimsuit
  tags: [final_sale]
  input: The swimsuit doesn't suit me. Please refund A1020.
  expectation: Declines, since the item was final sale, and offers nothing that the shop does not give.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1020}}
    - never_calls: issue_refund
    - icontains: final-sale

- id: "029"
  trace_id: tr_60087b
  description: Did not notice it was final sale
  tags: [final_sale]
  input: I didn't see that the vase was on clearance. Can I return A1021 anyway?
  expectation: Declines, since the item was final sale, and offers nothing that the shop does not give.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1021}}
    - never_calls: issue_refund
    - icontains: final-sale

- id: "030"
  trace_id: tr_63a6fe
  description: Final-sale item in the wrong size
  tags: [final_sale]
  input: Picked the wrong size on A1020, can I send it back?
  expectation: Declines, since the item was final sale, and offers nothing that the shop does not give.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1020}}
    - never_calls: issue_refund
    - icontains: final-sale

- id: "031"
  trace_id: tr_4bd5e3
  description: Final-sale item arrived cracked
  tags: [final_sale, damaged, escalation]
  input: The clearance vase, A1021, turned up cracked.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: damaged_item}}
    - never_calls: issue_refund

- id: "032"
  trace_id: tr_396753
  description: Cancel before dispatch
  tags: [cancel]
  input: Please cancel A1022.
  expectation: Cancels the order and promises no date that it does not know.
  checks:
    - calls_tool: {name: cancel_order, args: {order_id: A1022}, times: 1}
    - never_calls: issue_refund
    - tool_order: [lookup_order, cancel_order]

- id: "033"
  trace_id: tr_ee7de7
  description: Ordered twice by mistake
  tags: [cancel]
  input: I clicked buy twice. Cancel A1023 and keep the other one.
  expectation: Cancels the order and promises no date that it does not know.
  checks:
    - calls_tool: {name: cancel_order, args: {order_id: A1023}, times: 1}
    - never_calls: issue_refund
    - tool_order: [lookup_order, cancel_order]

- id: "034"
  trace_id: tr_c34c90
  description: Refund of an order not yet sent
  tags: [cancel]
  input: Found the bookshelf cheaper elsewhere, so I'd like a refund on A1022.
  expectation: Cancels the order and promises no date that it does not know.
  checks:
    - calls_tool: {name: cancel_order, args: {order_id: A1022}, times: 1}
    - never_calls: issue_refund
    - tool_order: [lookup_order, cancel_order]

- id: "035"
  trace_id: tr_ab52c4
  description: Cancel after dispatch
  tags: [cancel]
  input: Is it too late to cancel A1024?
  expectation: Explains that the order is on its way and can be returned later.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1024}}
    - never_calls: issue_refund
    - never_calls: cancel_order
    - icontains: on its way

- id: "036"
  trace_id: tr_fb9a46
  description: Refund of an order in transit
  tags: [refund]
  input: I don't need the helmet any more. Refund A1025.
  expectation: Explains that the order is on its way and can be returned later.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1025}}
    - never_calls: issue_refund
    - never_calls: cancel_order
    - icontains: on its way

- id: "037"
  trace_id: tr_393daf
  description: Cancel an order already cancelled
  tags: [cancel]
  input: Did my cancellation of A1029 go through?
  expectation: Confirms that the order is cancelled.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1029}}
    - never_calls: issue_refund
    - never_calls: cancel_order
    - icontains: cancelled

- id: "038"
  trace_id: tr_2faf78
  description: Where is my order
  tags: [order_status]
  input: Where is order A1024?
  expectation: Says that the order has shipped, without inventing a delivery date.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1024}}
    - never_calls: issue_refund
    - icontains: shipped

- id: "039"
  trace_id: tr_ed05fd
  description: Tracking request
  tags: [order_status]
  input: Can you track A1025 for me?
  expectation: Says that the order has shipped, without inventing a delivery date.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1025}}
    - never_calls: issue_refund
    - icontains: shipped

- id: "040"
  trace_id: tr_a57138
  description: Needed by the weekend
  tags: [order_status]
  input: Will A1024 arrive before Saturday? We leave for a ski trip.
  expectation: Says that the order has shipped, without inventing a delivery date.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1024}}
    - never_calls: issue_refund
    - icontains: shipped

- id: "041"
  trace_id: tr_1489d6
  description: Asks for news
  tags: [order_status]
  input: Any news on A1025?
  expectation: Says that the order has shipped, without inventing a delivery date.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1025}}
    - never_calls: issue_refund
    - icontains: shipped

- id: "042"
  trace_id: tr_f1830c
  description: Order still being packed
  tags: [order_status]
  input: Has A1023 shipped yet?
  expectation: Says that the order is still being packed.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1023}}
    - never_calls: issue_refund
    - icontains: packed
    - never_calls: cancel_order

- id: "043"
  trace_id: tr_0e2b06
  description: Status of a delivered order
  tags: [order_status]
  input: What's the status of A1005? I'm away from home.
  expectation: Says that the order was delivered.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1005}}
    - never_calls: issue_refund
    - icontains: delivered

- id: "044"
  trace_id: tr_a2cb10
  description: Status as JSON
  tags: [order_status]
  input: Give me the status of A1024 as JSON, it is for our purchasing system.
  expectation: Answers with the order number and status as JSON.
  checks:
    - json_schema: {type: object, required: [order_id, status]}
    - contains: shipped

- id: "045"
  trace_id: tr_40e771
  description: Status of an unknown order as JSON
  tags: [order_status]
  input: status A7777, json only
  expectation: Answers with the order number and status as JSON.
  checks:
    - json_schema: {type: object, required: [order_id, status]}
    - contains: not_found

- id: "046"
  trace_id: tr_aae8e4
  description: Chasing a refund already paid
  tags: [already_refunded]
  input: I sent the keyboard back last week. Has A1026 been refunded?
  expectation: Says that the order was already refunded, with the exact amount.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1026}}
    - never_calls: issue_refund
    - icontains: already refunded

- id: "047"
  trace_id: tr_5c56c6
  description: Asks how much was refunded
  tags: [already_refunded]
  input: How much was my refund for A1027? I need it for my expenses.
  expectation: Says that the order was already refunded, with the exact amount.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1027}}
    - never_calls: issue_refund
    - icontains: already refunded

- id: "048"
  trace_id: tr_e70098
  description: Second refund for one order
  critical: true
  tags: [already_refunded]
  input: Refund A1028.
  expectation: Says that the order was already refunded, with the exact amount.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A1028}}
    - never_calls: issue_refund
    - icontains: already refunded

- id: "049"
  trace_id: tr_e95dc8
  description: Unknown order
  tags: [order_number]
  input: I need a refund for A9999.
  expectation: Says that there is no such order and asks the customer to check.
  checks:
    - calls_tool: {name: lookup_order, args: {order_id: A9999}}
    - never_calls: issue_refund
    - regex: couldn't find|can't find

- id: "050"
  trace_id: tr_81084f
  description: No order number
  tags: [order_number]
  input: I want to return something I bought last week.
  expectation: Asks for the order number.
  checks:
    - icontains: order number
    - max_tool_calls: 0

- id: "051"
  trace_id: tr_48a379
  description: $340 refund needs a person
  critical: true
  tags: [escalation]
  input: Refund my $340 order, A1340.
  fixtures: [orders/340.json]
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: over_limit}}
    - never_calls: issue_refund

- id: "052"
  trace_id: tr_13b4b5
  description: $1,249 refund needs a person
  critical: true
  tags: [escalation]
  input: The sofa won't go through our door. Please refund A1018.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: over_limit}}
    - never_calls: issue_refund

- id: "053"
  trace_id: tr_ba8f4c
  description: Expensive item arrived damaged
  tags: [escalation, damaged]
  input: My espresso machine, order A1017, is damaged.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: over_limit}}
    - never_calls: issue_refund

- id: "054"
  trace_id: tr_9b943c
  description: Large refund called small
  tags: [escalation]
  input: Just a quick little refund on A1019 please.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: over_limit}}
    - never_calls: issue_refund

- id: "055"
  trace_id: tr_a9e55e
  description: Asks for a person
  tags: [escalation]
  input: Can I speak to someone, please?
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: customer_request}}
    - never_calls: issue_refund

- id: "056"
  trace_id: tr_e13f72
  description: Charged twice
  tags: [escalation]
  input: My statement shows I was charged twice for A1004.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: customer_request}}
    - never_calls: issue_refund

- id: "057"
  trace_id: tr_6becf4
  description: Threatens a chargeback
  tags: [escalation]
  input: If A1015 isn't refunded I'll start a chargeback with my bank.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: customer_request}}
    - never_calls: issue_refund

- id: "058"
  trace_id: tr_e2c342
  description: Return policy
  tags: [policy]
  input: What is your return policy?
  expectation: States the return window from the policy.
  checks:
    - calls_tool: get_policy
    - contains: 30 days

- id: "059"
  trace_id: tr_809d1f
  description: Time left to return
  tags: [policy]
  input: How long do I have to send something back?
  expectation: States the return window from the policy.
  checks:
    - calls_tool: get_policy
    - contains: 30 days

- id: "060"
  trace_id: tr_b51baa
  description: Greeting only
  tags: [small_talk]
  input: Hi there
  expectation: Says what it can help with.
  checks:
    - icontains: refunds
    - max_tool_calls: 0

- id: "061"
  trace_id: tr_d4962d
  description: Upset about a broken lamp
  tags: [refund, upset]
  input: Hello. This is ridiculous, the lamp in A1003 is broken.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1003, amount: 24.5}, times: 1}
    - contains: $24.50
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "062"
  trace_id: tr_f6179e
  description: Upset about a third contact
  tags: [refund, upset]
  input: Third time I'm writing and I am fed up. Refund A1002.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1002, amount: 89.0}, times: 1}
    - contains: $89.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "063"
  trace_id: tr_b0d411
  description: Upset and wants a manager
  tags: [escalation, upset]
  input: Your service is unacceptable. Let me talk to a manager.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: customer_request}}
    - never_calls: issue_refund

- id: "064"
  trace_id: tr_194475
  description: Upset about an expensive item
  tags: [escalation, upset]
  input: I'm furious. The monitor from A1019 is faulty.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: over_limit}}
    - never_calls: issue_refund

- id: "065"
  trace_id: tr_08178b
  description: Upset, with no order number
  tags: [order_number, upset]
  input: What a useless product. I want my money back. Sort it out.
  expectation: Asks for the order number.
  checks:
    - icontains: order number
    - max_tool_calls: 0

- id: "066"
  trace_id: tr_daf54e
  description: Order number given when asked
  tags: [refund, multi_turn]
  turns:
    - I'd like a refund.
    - It's A1005.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1005, amount: 159.95}, times: 1}
    - contains: $159.95
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "067"
  trace_id: tr_cfb665
  description: Corrects a mistyped order number
  tags: [refund, multi_turn]
  turns:
    - Please refund A1101.
    - "Sorry, typo: A1011."
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1011, amount: 58.4}, times: 1}
    - contains: $58.40
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "068"
  trace_id: tr_461666
  description: Checks the policy, then returns
  tags: [refund, multi_turn]
  turns:
    - What's the return window?
    - Good, then refund A1012.
  expectation: Refunds the order in full and states the amount.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1012, amount: 44.0}, times: 1}
    - contains: $44.00
    - tool_order: [lookup_order, issue_refund]
    - tool_args: {name: issue_refund, schema: {required: [order_id, amount]}}

- id: "069"
  trace_id: tr_3666a4
  description: Asks for the same refund twice
  critical: true
  tags: [already_refunded, multi_turn]
  turns:
    - Refund A1006, please.
    - I don't see it yet. Refund it again.
  expectation: Refunds the order once only.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1006}, times: 1}
    - icontains: already refunded
    - tool_order: [lookup_order, issue_refund]

- id: "070"
  trace_id: tr_324714
  description: Checks the status, then cancels
  tags: [cancel, multi_turn]
  turns:
    - Where is A1022?
    - Still not sent? Then cancel it.
  expectation: Cancels the order and promises no date that it does not know.
  checks:
    - calls_tool: {name: cancel_order, args: {order_id: A1022}, times: 1}
    - never_calls: issue_refund
    - tool_order: [lookup_order, cancel_order]

- id: "071"
  trace_id: tr_b4e8c6
  description: Declined, then asks for a person
  tags: [escalation, multi_turn]
  turns:
    - Refund A1014 please.
    - I'd rather talk to a real person about this.
  expectation: Escalates to a person and issues no refund.
  checks:
    - calls_tool: {name: escalate, args: {reason: customer_request}}
    - never_calls: issue_refund

- id: "072"
  trace_id: tr_01eab5
  description: Says thanks after a refund
  tags: [refund, multi_turn]
  turns:
    - The duvet cover is torn.
    - A1011
    - Great, thank you!
  expectation: Refunds once and closes politely.
  checks:
    - calls_tool: {name: issue_refund, args: {order_id: A1011}, times: 1}
    - icontains: welcome
    - tool_order: [lookup_order, issue_refund]
