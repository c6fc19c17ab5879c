; A porter with one free hand. Long corridors cost more, and a locked door must be unlocked first.
(define (domain house)
  (:requirements :strips :typing :negative-preconditions :action-costs)
  (:types room thing)
  (:predicates (here ?r - room) (door ?a ?b - room) (locked ?r - room)
               (lies ?t - thing ?r - room) (holds ?t - thing) (burdened))
  (:functions (total-cost) (length ?a ?b - room))
  (:action walk
    :parameters (?a ?b - room)
    :precondition (and (here ?a) (door ?a ?b) (not (locked ?b)))
    :effect (and (not (here ?a)) (here ?b) (increase (total-cost) (length ?a ?b))))
  (:action unlock
    :parameters (?a ?b - room)
    :precondition (and (here ?a) (door ?a ?b) (not (burdened)))
    :effect (and (not (locked ?b)) (increase (total-cost) 2)))
  (:action take
    :parameters (?t - thing ?r - room)
    :precondition (and (here ?r) (lies ?t ?r) (not (burdened)))
    :effect (and (holds ?t) (burdened) (not (lies ?t ?r)) (increase (total-cost) 1)))
  (:action drop
    :parameters (?t - thing ?r - room)
    :precondition (and (here ?r) (holds ?t))
    :effect (and (lies ?t ?r) (not (holds ?t)) (not (burdened)) (increase (total-cost) 1))))
