"""Model-written titles and notes in other languages, and English that resembles them.

Thresholds were tuned on the development sets. The held-out sets are only for reporting.
"""


def _split_lines(text):
    return text.strip().splitlines()


DEVELOPMENT_TITLES = _split_lines("""
Le mal de dos au travail
Diabète gestationnel précoce
Prise en charge du pied diabétique
Cancer du sein chez la femme jeune
Hypertension artérielle et grossesse
Les infections nosocomiales en réanimation
Traitement chirurgical des fractures du col
A propos d'un cas de tuberculose
Dolor lumbar en el trabajo
Insuficiencia renal aguda
Tratamiento de la hepatitis C
Consumo de alcohol en adolescentes
Cáncer de mama en mujeres jóvenes
Mortalidad Materna En Colombia
Rückenschmerzen am Arbeitsplatz
Akute Pankreatitis bei Kindern
Therapie der Herzinsuffizienz
Diagnostik und Therapie des Asthma bronchiale
Die Rolle des Hausarztes in der Palliativmedizin
Dor nas costas no trabalho
Qualidade de vida de idosos
Tuberculose pulmonar em crianças
Fatores de risco para quedas
Il mal di schiena al lavoro
Terapia del dolore cronico
Ipertensione arteriosa nell'anziano
Un caso di sarcoidosi polmonare
Rugpijn op het werk
Behandeling van diabetes bij ouderen
Een man met koorts
Ryggsmärta i arbetslivet
Behandling af kronisk hjertesvigt
Akutt hjerteinfarkt hos eldre
Barn med astma
Ból pleców w pracy
Leczenie cukrzycy typu 2
Ostre zapalenie trzustki
Çocuklarda astım tedavisi
Akut apandisit tanısında ultrasonografi
Gebelikte demir eksikligi anemisi
Léčba arteriální hypertenze
Lasten astman hoito
A cukorbetegség kezelése
Лечение артериальной гипертонии
Θεραπεία του διαβήτη
糖尿病患者的血糖控制
高齢者の肺炎
당뇨병 환자의 혈당 조절
علاج مرض السكري
TRAITEMENT DE LA DOULEUR CHRONIQUE
""")

HELD_OUT_TITLES = _split_lines("""
La toux chronique de l'adulte
Vaccination contre la grippe
Insuffisance cardiaque aiguë
Dépistage du cancer colorectal en médecine générale
Troubles du sommeil chez l'enfant
Le pain et le sel dans notre alimentation
Embolie pulmonaire massive
Quand faut-il opérer une hernie discale ?
Manejo del paciente con sepsis
Neumonía adquirida en la comunidad
Obesidad infantil y actividad física
Lesiones por arma de fuego
Prevalencia de anemia en gestantes de Lima
Trasplante hepático pediátrico
El sueño y la memoria
Sindrome de Down y cardiopatia congenita
Chronische Niereninsuffizienz im Alter
Schlaganfall bei jungen Erwachsenen
Was tun bei Fieber?
Impfungen in der Schwangerschaft
Operative Behandlung distaler Radiusfrakturen
Das Kind mit Bauchschmerzen
Neue orale Antikoagulanzien
Aleitamento materno e desmame precoce
Saúde mental na atenção básica
Hipertensão arterial resistente
Perfil dos pacientes com hanseníase
Uso de drogas entre estudantes
La gestione dello scompenso cardiaco
Tumori della mammella maschile
Infezioni delle vie urinarie in gravidanza
Fibrillazione atriale e ictus
Il fumo tra i giovani
Hartfalen in de huisartspraktijk
Een kind met buikpijn
Antibiotica bij acute otitis media
Vallen bij ouderen
Depression hos äldre
Nya läkemedel mot migrän
Graviditet og rygning
Kræft i tyktarmen
En kvinne med magesmerter
Bruk av antibiotika i sykehjem
Nadciśnienie tętnicze u dzieci
Rak piersi u kobiet
Przewlekła choroba nerek
Zaburzenia snu w depresji
Yaşlılarda düşme riski
Meme kanserinde erken tanı
Tip 2 diyabetli hastalarda yaşam kalitesi
Bir olgu sunumu
Akutní infarkt myokardu
Tratamentul cancerului gastric
Faktor risiko hipertensi pada lansia
Điều trị viêm phổi ở trẻ em
Острый инфаркт миокарда
Лікування цукрового діабету
胃癌的早期诊断
COVID-19 患者の治療
טיפול בסוכרת
मधुमेह का उपचार
การรักษาโรคเบาหวาน
Dolor Abdominal Agudo En Urgencias
DIAGNOSTICO PRECOZ DEL CANCER DE PROSTATA
""")

DEVELOPMENT_NOTES = _split_lines("""
Niega consumo de alcohol.
El paciente niega alcohol, tabaco y drogas.
No fuma. No bebe alcohol.
Paciente de 54 años con dolor torácico. Tabaco: no. Alcohol: no.
No consume alcohol.
NIEGA ALCOHOL Y TABACO.
Pas d'alcool ni de tabac.
Il ne fume pas et ne boit pas.
Kein Alkohol, kein Nikotin.
Nega uso de álcool e drogas.
Non fuma e non beve alcol.
Rookt niet, geen alcohol.
Röker inte. Dricker ingen alkohol.
Nie pali, nie pije alkoholu.
Sigara ve alkol kullanmıyor.
Не курит, алкоголь не употребляет.
否认吸烟饮酒史。
""")

HELD_OUT_NOTES = _split_lines("""
La paciente no toma alcohol ni fuma.
Niega alcohol.
Sin consumo de alcohol ni drogas.
Nunca ha bebido alcohol.
Antecedentes: hipertensión. Niega tabaquismo. Alcohol: negativo.
Exfumador desde hace diez años, alcohol ocasional.
Hábitos tóxicos: niega alcohol, marihuana y cocaína.
Patient non fumeur, aucune consommation d'alcool.
Tabagisme sevré depuis 2010.
Nichtraucher, Alkohol wird verneint.
Der Patient trinkt keinen Alkohol.
Não fuma e não bebe.
Nega tabagismo e etilismo.
Il paziente nega abuso di alcol.
Patiënt drinkt geen alcohol en gebruikt geen drugs.
Alcohol: nee. Roken: gestopt.
Ryger ikke, drikker ikke alkohol.
Pacjent neguje spożywanie alkoholu.
Hasta alkol almıyor.
Δεν καπνίζει.
飲酒なし。喫煙なし。
""")

ENGLISH_TITLES = _split_lines("""
De novo mutations in autism
Carcinoma in situ
Ductal carcinoma in situ
In vitro fertilization
Pachyonychia congenita
Staphylococcus aureus bacteremia
Aedes aegypti in Rio de Janeiro
Plasmodium vivax in Côte d'Ivoire
Gilles de la Tourette syndrome
Cornelia de Lange syndrome
Von Hippel-Lindau disease
Guillain-Barré syndrome
Sjögren's syndrome
Charcot-Marie-Tooth disease
De Quervain tenosynovitis
Torsades de pointes
Café au lait spots
Situs inversus totalis
Dengue in São Paulo, Brazil
Dengue in Rio de Janeiro
Van der Woude syndrome
Los Angeles County trauma registry
γδ T cells and TNF-α
Xuefu Zhuyu decoction (血府逐瘀汤) for angina
""")

ENGLISH_NOTES = _split_lines("""
Tob: neg. EtOH: occ.
SH: no tob, no etoh, no ivdu.
Pt c/o SOB x 2 d. Hx HTN, DM2, CAD s/p CABG.
Meds: Lasix, Coumadin, metoprolol, Zocor.
No alcohol.
Alcohol: no.
TOBACCO: NONE. ETOH: RARE.
Lives in San Luis Obispo.
Seen by Dr. Giuseppe De Luca.
Smokes 1 ppd x 20 yrs. Occ etoh.
Abd soft, nt, nd. Ext: no c/c/e.
Tylenol 650 mg po q6h prn.
Born in El Salvador. Denies alcohol.
""")
